#include "common/query/tree.h"

#include "common/base/parallel.h"

static bool begin_blocks(TreeSink *sink, [[maybe_unused]] const Dictionary *items, SizeRange sizes,
                         [[maybe_unused]] unsigned n_workers)
{
    ((Tree *)sink)->sizes = sizes;
    return true;
}

bool tree_add_block(Tree *tree, TreeBlock block)
{
    if (!budget_grow(tree->budget, &tree->blocks, &tree->block_capacity, tree->n_blocks + 1,
                     sizeof *tree->blocks))
        return false;
    tree->blocks[tree->n_blocks++] = block;
    return true;
}

static bool store_block(TreeSink *sink, [[maybe_unused]] unsigned worker, const uint8_t *block,
                        size_t size)
{
    Tree *tree = (Tree *)sink;
    pthread_mutex_lock(&tree->lock);
    uint8_t *copy = arena_alloc(&tree->arena, size, 1);
    bool is_stored = copy != nullptr && tree_add_block(tree, (TreeBlock){copy, size});
    pthread_mutex_unlock(&tree->lock);
    if (is_stored)
        memcpy(copy, block, size);
    return is_stored;
}

static bool end_blocks([[maybe_unused]] TreeSink *sink)
{
    return true;
}

static void free_sink(TreeSink *sink)
{
    tree_free((Tree *)sink);
}

Tree *tree_new(Budget *budget)
{
    Tree *tree = g_new0(Tree, 1);
    tree->sink = (TreeSink){
        .begin = begin_blocks, .write_block = store_block, .end = end_blocks, .free = free_sink};
    tree->arena.budget = tree->budget = budget_ref(budget);
    tree->sizes = (SizeRange){1, UINT32_MAX};
    pthread_mutex_init(&tree->lock, nullptr);
    return tree;
}

void tree_free(Tree *tree)
{
    if (tree == nullptr)
        return;
    arena_clear(&tree->arena);
    buffer_clear(&tree->serialized_result);
    budget_free(tree->blocks);
    budget_unref(tree->budget);
    pthread_mutex_destroy(&tree->lock);
    g_free(tree);
}

typedef struct {
    const Tree *tree;
    TreeSink *sink;
    _Atomic bool has_failed;
} TreeReplayJob;

static void replay_block(void *context, size_t index, unsigned worker)
{
    TreeReplayJob *replay = context;
    const TreeBlock *block = &replay->tree->blocks[index];
    if (!replay->has_failed &&
        !replay->sink->write_block(replay->sink, worker, block->data, block->size))
        replay->has_failed = true;
}

bool tree_replay(const Tree *tree, const Dictionary *items, TreeSink *sink, unsigned n_threads)
{
    TreeReplayJob replay = {tree, sink, false};
    if (!sink->begin(sink, items, tree->sizes, n_threads))
        return false;
    parallel_for(n_threads, tree->n_blocks, replay_block, &replay);
    return !replay.has_failed && sink->end(sink);
}

size_t tree_count_bytes(const Tree *tree)
{
    size_t bytes = 0;
    for (size_t i = 0; i < tree->n_blocks; i++)
        bytes += tree->blocks[i].size;
    return bytes;
}
