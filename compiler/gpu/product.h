// What the files of the contraction skeleton share: one work-item's view of its tile.
#pragma once

#include "compiler/gpu/panel.h"

typedef struct {
    Group *group;
    const Mapping *mapping;
    const MatrixInstruction *instruction;
    Panel panels[2];
    Index point[MAX_RANK];
    Index tile[2]; // its number along the rows and along the columns
    Index team[2], term_team;
    Index warp, in_warp, quad, in_quad;

    Value **sums; // variables: by repeat along the rows, then along the columns, then by part
} Product;

static inline int repeats(const Product *product, int side) {
    return product->mapping->sides[side].repeats;
}

// multiply.c
// Where a word of this work-item's fragment lies, along one axis of an instruction's matrix.
Index spread(const Product *product, const Spread *weights, int word, int part);
// Where this work-item's team has its `repeat`th instruction among the tile's rows or columns.
Index start_of_repeat(const Product *product, int side, int repeat);
void clear_sums(Product *product);
// Adds the product of the panels that begin at `starts`.
void multiply_step(const Product *product, const Index *step, const Index *starts);

// Afterwards all but the latest `unfinished` steps' products are done.
void await_products(const Product *product, int unfinished);
Value *read_sums(const Product *product, const int *repeat, int part);

// finish.c
void finish_tile(Product *product);
