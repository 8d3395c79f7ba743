// Administration page. Shows only the tabs for which the user has permission.
import { setChildren } from '../core/dom.js';
import { buildLink } from '../core/router.js';
import { isAdministrator, canUpload, getScopes } from '../core/session.js';
import { renderAsync, createLinkTabs } from '../widgets/components.js';
import { renderAuditTab } from './audit.js';
import { renderSitesTab } from './sites.js';
import { renderUploadsTab } from './uploads.js';
import { renderAccountTab, renderUsersTab } from './users.js';

/** @param {View} view */
export function renderAdministrationPage(view) {
  const tabs = [
    { name: 'Upload', render: renderUploadsTab, allowed: canUpload() },
    { name: 'Sites', render: renderSitesTab, allowed: isAdministrator() },
    { name: 'Users', render: renderUsersTab, allowed: isAdministrator() },
    {
      name: 'Audit',
      render: renderAuditTab,
      allowed: getScopes('administer').some((scope) => !scope.startsWith('/')),
    },
    { name: 'Account', render: renderAccountTab, allowed: true },
  ].filter((tab) => tab.allowed);
  const selectedTab =
    tabs.find((tab) => tab.name.toLowerCase() === view.params.get('tab')) ?? tabs[0];
  setChildren(
    view.root,
    createLinkTabs(
      tabs.map(({ name }) => [name, buildLink('administration', { tab: name.toLowerCase() })]),
      selectedTab.name,
    ),
    renderAsync(() => selectedTab.render(view)),
  );
}
