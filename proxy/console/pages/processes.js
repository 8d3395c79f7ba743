// Processes page: deploys, runs and stops Lua scripts, and displays the output of each run.
import { setChildren, h } from '../core/dom.js';
import { formatTimestamp, formatInteger } from '../core/format.js';
import { navigateTo, buildLink } from '../core/router.js';
import { parseAssignment } from '../query/request.js';
import {
  createConfirmButton,
  openDialog,
  createField,
  splitLines,
  createTextField,
} from '../widgets/forms.js';
import { createAutoRefresh } from '../widgets/auto-refresh.js';
import {
  createBadge,
  createButton,
  createCard,
  createEmptyState,
  createTable,
} from '../widgets/components.js';

const MAX_RUNS = 200;

/** @type {(run?: ProcessRun) => boolean} */
const isActive = (run) => run?.state === 'queued' || run?.state === 'running';

/** @type {(view: View, name?: string) => Promise<void>} */
async function openEditDialog(view, name) {
  const source = name ? (await view.call('GetProcess', { name })).source : 'print("hello")\n';
  const fields = [
    createTextField('Name', 'name', { required: true, value: name, readonly: Boolean(name) }),
    createField(
      'Lua source',
      h('textarea', { name: 'source', rows: 14, required: true, spellcheck: 'false' }, source),
    ),
    createTextField(
      'New schedule',
      'schedule',
      { placeholder: 'every 15m, or 30 2 * * mon-fri' },
      'Left empty, its triggers stay as they are.',
    ),
  ];
  openDialog(
    name ? `Edit ${name}` : 'New process',
    fields,
    'Deploy',
    async ({ schedule, ...process }) => {
      await view.call('DeployProcess', {
        ...process,
        triggers: schedule ? { schedule } : undefined,
      });
      navigateTo('processes');
    },
  );
}

/** @type {(view: View, name: string) => void} */
function openRunDialog(view, name) {
  openDialog(
    `Run ${name}`,
    createField(
      'Parameters',
      h('textarea', { name: 'parameters', rows: 3, placeholder: 'name=value' }),
      'One a line, if it takes any.',
    ),
    'Run',
    async ({ parameters }) => {
      const { run } = await view.call('RunProcess', {
        name,
        parameter: splitLines(parameters).map(parseAssignment),
      });
      navigateTo('processes', { run: run.id });
    },
  );
}

/** @type {(view: View, processes: Process[], refresh: () => Promise<void>) => Child} */
function renderProcessList(view, processes, refresh) {
  if (processes.length === 0)
    return createEmptyState(
      'No processes',
      'A process is a Lua script that mines, compares and saves, on demand or on a schedule. Press New process.',
    );
  return createTable(
    ['Process', 'Starts', 'Last run', '#'],
    processes.map(({ name, version, triggers, nextRun, lastRun }) => [
      [h('strong', '', name), h('small', '', `version ${version}`)],
      [
        [
          ...triggers.schedule,
          ...triggers.onChange.map((entry) => `when ${entry} changes`),
          ...triggers.onAlert.map((entry) => `on an alert of ${entry}`),
        ].join('; ') || 'on demand',
        nextRun && h('small', '', `next at ${formatTimestamp(nextRun)}`),
      ],
      lastRun ? createBadge(lastRun.state) : '–',
      h(
        'div',
        'row',
        createButton('Run…', () => openRunDialog(view, name), 'small'),
        isActive(lastRun) &&
          createButton('Stop', () => view.call('StopProcess', { name }).then(refresh), 'small'),
        createButton('Edit…', () => openEditDialog(view, name), 'small'),
        createConfirmButton('Remove', `${name} and its versions will be gone for good.`, () =>
          view.call('RemoveProcess', { name }).then(refresh),
        ),
      ),
    ]),
  );
}

/** @param {ProcessRun[]} runs */
function renderRunList(runs) {
  if (runs.length === 0) return createEmptyState('No runs yet', 'Press Run beside a process.');
  const latestRuns = [...runs]
    .reverse()
    .sort((a, b) => b.submitted.localeCompare(a.submitted))
    .slice(0, MAX_RUNS);
  const table = createTable(
    ['Submitted', 'Process', 'Trigger', 'State', '#Took'],
    latestRuns.map(({ id, name, version, trigger, state, submitted, started, ended }) => [
      h(
        'a',
        { href: buildLink('processes', { run: id }) },
        h('time', '', formatTimestamp(submitted)),
      ),
      `${name}, version ${version}`,
      trigger,
      createBadge(state),
      started && ended ? `${(Date.parse(ended) - Date.parse(started)) / 1000 || '<1'} s` : '–',
    ]),
  );
  return [
    h('div', 'tall', table),
    runs.length > MAX_RUNS &&
      h('small', '', `The newest ${MAX_RUNS} of ${formatInteger(runs.length)} runs.`),
  ];
}

/** @type {(view: View, id: string) => HTMLElement} */
function renderRunOutput(view, id) {
  const outputElement = h('pre', { class: 'output', tabindex: 0 });
  let offset = 0;
  /** @type {ProcessRun | undefined} */
  let run;
  let isOutputComplete = false;
  async function loadRun() {
    if (isOutputComplete && run) return run;
    const reply = await view.call('GetProcessRun', {
      id,
      offset,
      waitSeconds: run?.state === 'running' ? 20 : 0,
    });
    outputElement.append(reply.output);
    outputElement.scrollTop = outputElement.scrollHeight;
    [run, offset, isOutputComplete] = [
      reply.run,
      reply.nextOffset,
      !isActive(reply.run) && !reply.output,
    ];
    return /** @type {ProcessRun} */ (reply.run);
  }
  const state = createAutoRefresh(view, 0.5, loadRun, (currentRun) => [
    h(
      'div',
      'row',
      createBadge(currentRun.state),
      h('strong', '', currentRun.name),
      h('time', 'muted', formatTimestamp(currentRun.submitted)),
      isActive(currentRun) && createButton('Stop', () => view.call('StopProcess', { id }), 'small'),
    ),
    currentRun.problem && h('p', 'problem', currentRun.problem),
  ]);
  return h('div', 'stack', state.element, outputElement);
}

/** @param {View} view */
export function renderProcessesPage(view) {
  const id = view.params.get('run');
  const processSection = createAutoRefresh(
    view,
    2,
    () => view.call('ListProcesses'),
    ({ process }, refresh) => renderProcessList(view, process, refresh),
  );
  const runs = createAutoRefresh(
    view,
    2,
    () => view.call('ListProcessRuns'),
    ({ run }) => renderRunList(run),
  );
  setChildren(
    view.root,
    h(
      'div',
      'columns',
      h(
        'div',
        'stack',
        createCard(
          'Your processes',
          processSection.element,
          createButton('New process…', () => openEditDialog(view), 'small'),
        ),
        createCard('History', runs.element),
      ),
      createCard(
        'Output',
        id
          ? renderRunOutput(view, id)
          : createEmptyState(
              'No run is chosen',
              'Choose one in the history to read what it printed.',
            ),
      ),
    ),
  );
}
