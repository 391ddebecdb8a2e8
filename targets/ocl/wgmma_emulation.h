// What wgmma.h does, for any device and slowly, after PTX's own account of its layouts.
#pragma once

#ifdef WGMMA_BF16
typedef struct {
    int first, pitch, lines; // in words
} Matrix;

// A product is formed as late as it may be, so that a panel which is overwritten too soon spoils it.
#define MOST_PRODUCTS 64
struct Sums {
    float sums[2][128];
    uint rows[8][16]; // the words of the two that this lane needs
    int begun, formed, groups;
    struct Product {
        int group, repeat, columns;
        int slot; // of its rows, or -1 if they are in a panel
        Matrix sides[2];
        bool is_turned[2];

    } products[MOST_PRODUCTS];
};
#undef BEGIN_SUMS
#define BEGIN_SUMS                                                                                           \
    struct Sums sums;                                                                                        \
    sums.begun = sums.formed = sums.groups = 0;                                                              \
    call.sums = &sums

#define panel_at(start, cell, pitch, lines)                                                                  \
    ((Matrix){(int)((start) - call->scratch) + (4 * (cell)), pitch, lines})
#define clear_sums(repeat, columns) clear_floats(call->sums->sums[repeat], (columns) / 2)
#define read_sums(repeat, block, part) vload4((2 * (block)) + (part), call->sums->sums[repeat])
#define show_panels()
#define begin_products()
#define multiply_panels(repeat, columns, first, first_is_turned, second, second_is_turned)                   \
    NEXT_PRODUCT = (struct Product) {                                                                        \
        call->sums->groups, repeat, columns, -1, {first, second}, {                                          \
            first_is_turned, second_is_turned                                                                \
        }                                                                                                    \
    }
#define multiply_rows(repeat, columns, slot, second, second_is_turned)                                       \
    NEXT_PRODUCT = (struct Product) {                                                                        \
        call->sums->groups, repeat, columns, slot, {{0}, second}, {                                          \
            0, second_is_turned                                                                              \
        }                                                                                                    \
    }
#define NEXT_PRODUCT call->sums->products[call->sums->begun++ % MOST_PRODUCTS]
#define set_rows(slot, fragment) gather_rows(call->scratch - EXCHANGE_WORDS, fragment, call->sums->rows[slot])
#define commit_products() call->sums->groups++
#define await_products(unfinished) form_products(call->scratch, call->sums, call->sums->groups - (unfinished))

INLINE void clear_floats(float *floats, int count) {
    for (int i = 0; i < count; i++)
        floats[i] = 0.0F;
}

// Word k of a warp's row r is in lane 4 (r % 8) + k % 4, register r / 8 + 2 (k / 4).
INLINE void gather_rows(local float *exchange, Floats fragment, uint *rows) {
    int item = (int)get_local_id(0);
    vstore4(fragment, item, exchange);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < 16; i++)
        rows[i] = as_uint(exchange[(4 * ((item / 4 * 4) + (i % 4))) + (i / 8) + (2 * (i % 8 / 4))]);
    barrier(CLK_LOCAL_MEM_FENCE);
}

// Counted in terms. The swizzle flips bits 4 to 6 of a byte's address by bits 7 to 9, or fewer of them.
INLINE float term_of(local const float *scratch, Matrix panel, bool is_turned, int row, int term) {
    int width = 2 * panel.pitch;
    int at = (2 * panel.first) + (is_turned ? (((row / width * panel.lines) + term) * width) + (row % width)
                                            : (row * width) + term);
    return as_float((uint)((local const ushort *)scratch)[at ^ (at / 64 % (width / 8) * 8)] << 16);
}

// Sum i of lane l is at row 16 (l / 32) + l % 32 / 4 + 8 (i / 2 % 2), column 8 (i / 4) + 2 (l % 4) + i % 2.
static void form_products(local const float *scratch, struct Sums *sums, int groups) {
    int lane = (int)get_local_id(0) % 128;
    for (; sums->formed < sums->begun; sums->formed++) {
        const struct Product *product = &sums->products[sums->formed % MOST_PRODUCTS];
        if (product->group >= groups)
            break;
        for (int i = 0; i < product->columns / 2; i++) {
            int row = (16 * (lane / 32)) + (lane % 32 / 4) + (8 * (i / 2 % 2));
            int column = (8 * (i / 4)) + (2 * (lane % 4)) + (i % 2);
            for (int term = 0; term < 16; term++) {
                float first = product->slot < 0
                                  ? term_of(scratch, product->sides[0], product->is_turned[0], row, term)
                                  : as_float(sums->rows[product->slot][(i / 2 % 2 * 8) + (term / 2)] >>
                                             (16 * (term % 2)) << 16);
                sums->sums[product->repeat][i] +=
                    first * term_of(scratch, product->sides[1], product->is_turned[1], column, term);
            }
        }
    }
}
#endif
