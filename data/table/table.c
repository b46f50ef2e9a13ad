#include "data/table/table.h"

#include <stdlib.h>

#include "data/encoding.h"

const char *ph_cell_at(const ph_cells *column, int64_t row) {
    const char *cell = column->text + column->marks[row / PH_ROWS_PER_MARK];
    for (row %= PH_ROWS_PER_MARK; row > 0; row--)
        cell = ph_next_cell(cell);
    return cell;
}

int64_t phot_table_rows(const phot_table *table) {
    return table ? table->rows : 0;
}

const ph_cells *ph_find_column(const phot_table *table, const char *name, const char *purpose) {
    int32_t index = ph_matcher_find(&table->names, name, strlen(name));
    if (index >= 0)
        return &table->columns[index];
    ph_suggestion suggestion = {.word = name};
    ph_listing listing = {0};
    for (int64_t i = 0; i < table->column_count; i++) {
        ph_suggest(&suggestion, table->columns[i].name);
        ph_listing_add(&listing, table->columns[i].name);
    }
    char advice[128] = "";
    if (suggestion.best && suggestion.distance <= 1 + strlen(name) / 4)
        snprintf(advice, sizeof advice, "; did you mean '%s'?",
                 ph_excerpt_of(suggestion.best).text);
    else if (table->column_count == 1)
        snprintf(advice, sizeof advice, "; if that is several, set `delimiter`");
    PH_TABLE_FAIL(table, "there is no column '%s' %s. It has %s%s", ph_excerpt_of(name).text,
                  purpose, listing.text, advice);
    return NULL;
}
