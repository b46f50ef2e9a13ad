#include "optim/paths.h"

/* On a mismatch, the latest `*` takes one more character. */
static bool matches(const char *pattern, const char *path) {
    const char *after_star = NULL, *taken = NULL;
    while (*pattern || (*path && *path != '.')) {
        if (*pattern == '*' && *path) {
            after_star = ++pattern;
            taken = ++path;
        } else if (*pattern == *path) {
            pattern++;
            path++;
        } else if (after_star && *taken) {
            pattern = after_star;
            path = ++taken;
        } else {
            return false;
        }
    }
    return true;
}

bool ph_is_chosen(const ph_tree *tree, uint32_t leaf, const char *const *patterns) {
    for (uint32_t i = 0; i < tree->count; i++) {
        if (tree->leaves[i].source != tree->leaves[leaf].source)
            continue;
        for (const char *const *pattern = patterns; *pattern; pattern++)
            if (matches(*pattern, tree->leaves[i].path->text))
                return true;
    }
    return false;
}

static bool matches_any(const char *pattern, const ph_tree *tree) {
    for (uint32_t i = 0; tree && i < tree->count; i++)
        if (matches(pattern, tree->leaves[i].path->text))
            return true;
    return false;
}

static const char *nearest_path(const char *pattern, const ph_tree *tree) {
    ph_suggestion nearest = {.word = pattern};
    for (uint32_t i = 0; i < tree->count; i++)
        for (const ph_path *path = tree->leaves[i].path; path; path = path->parent)
            ph_suggest(&nearest, path->text);
    return nearest.best ? nearest.best : "";
}

void ph_require_matches(const ph_tree *params, const ph_tree *other, const char *const *patterns,
                        const char *who) {
    for (; *patterns; patterns++)
        if (!matches_any(*patterns, params) && !matches_any(*patterns, other))
            phot_fail(params->ctx, PHOT_ERROR_ARGUMENT,
                      "%s: '%s' matches no parameter that is being trained; the nearest is '%s'",
                      who, *patterns, nearest_path(*patterns, params));
}
