// What ptx.h does, for any device and slowly, after PTX's own account of which lane holds what.
#pragma once

// Work-items show each other their registers in the local memory before the scratch.
#define EXCHANGE_WORDS (6 * GROUP_SIZE)
#define load_rows(line) emulate_ldmatrix(call->scratch, line, false)
#define load_columns(line) emulate_ldmatrix(call->scratch, line, true)
#ifndef OUTER_PRODUCT
#define multiply_fragments(sums, rows, columns, part)                                                        \
    emulate_mma(call->scratch - EXCHANGE_WORDS, sums, rows, (part) ? (columns).zw : (columns).xy)
#endif

// A copy spoils its target at once and lands as late as it may, so that whatever reads the target in between
// gets NaN.
#define MOST_COPIES 96
struct Copies {
    int begun, landed, groups;
    int group[MOST_COPIES], place[MOST_COPIES];
    uint4 content[MOST_COPIES];
};
#define BEGIN_COPIES                                                                                         \
    struct Copies copies;                                                                                    \
    copies.begun = copies.landed = copies.groups = 0;                                                        \
    call.copies = &copies
#define copy_ahead(to, array, offset, exists, again) begin_copy(call, to, (exists) ? (array) + (offset) : 0)
#define commit_copies() call->copies->groups++
#define await_copies(unfinished) land_copies(call, call->copies->groups - (unfinished))

INLINE bool is_aligned(size_t address) {
    return address % sizeof(uint4) == 0;
}

INLINE void begin_copy(const Call *call, local float *to, global const void *from) {
    struct Copies *copies = call->copies;
    int at = copies->begun++ % MOST_COPIES;
    copies->group[at] = copies->groups;
    copies->place[at] = (int)(to - call->scratch);
    copies->content[at] = from ? *(global const uint4 *)from : (uint4)0;
    if (!is_aligned((size_t)from) || !is_aligned((size_t)to))
        copies->content[at] = (uint4)UINT_MAX;
    *(local uint4 *)to = (uint4)UINT_MAX;
}

INLINE void land_copies(const Call *call, int groups) {
    struct Copies *copies = call->copies;
    for (; copies->landed < copies->begun; copies->landed++) {
        int at = copies->landed % MOST_COPIES;
        if (copies->group[at] >= groups)
            break;
        *(local uint4 *)(call->scratch + copies->place[at]) = copies->content[at];
    }
}

// Of an 8 by 8 matrix of halves of words, a lane gets elements 2 (lane % 4) and the next of row lane / 4.
// Transposed, it gets those of that column.
INLINE uint word_of_matrix(local const float *scratch, local const int *lines, bool transposed) {
    int quad = (int)get_local_id(0) % 32 / 4;
    int in_quad = (int)get_local_id(0) % 4;
    local const uint *words = (local const uint *)scratch;
    if (!transposed)
        return words[lines[quad] + in_quad];
    int shift = 16 * (quad % 2);
    return (words[lines[2 * in_quad] + (quad / 2)] >> shift & 0xffffU) |
           words[lines[(2 * in_quad) + 1] + (quad / 2)] >> shift << 16;
}

// Lanes 8 i to 8 i + 7 name the lines of matrix i.
INLINE Floats emulate_ldmatrix(local float *scratch, local const float *line, bool transposed) {
    int item = (int)get_local_id(0);
    local int *named = (local int *)scratch - EXCHANGE_WORDS;
    named[item] = (int)(line - scratch);
    barrier(CLK_LOCAL_MEM_FENCE);
    local const int *lines = named + (item / 32 * 32);
    uint4 fragment =
        (uint4)(word_of_matrix(scratch, lines, transposed), word_of_matrix(scratch, lines + 8, transposed),
                word_of_matrix(scratch, lines + 16, transposed),
                word_of_matrix(scratch, lines + 24, transposed));
    barrier(CLK_LOCAL_MEM_FENCE);
    return is_aligned((size_t)line) ? as_float4(fragment) : splat(NAN);
}

#ifdef MMA_BF16
INLINE float multiply_words(uint a, uint b) {
    return (as_float(a << 16) * as_float(b << 16)) + (as_float(a >> 16 << 16) * as_float(b >> 16 << 16));
}
#else
INLINE float to_tf32(uint word) {
    return isnan(as_float(word)) ? NAN : as_float((word + 0x1000U) >> 13 << 13);
}
INLINE float multiply_words(uint a, uint b) {
    return to_tf32(a) * to_tf32(b);
}
#endif

// Word k of row r of A is in lane 4 (r % 8) + k % 4, register r / 8 + 2 (k / 4).
// Word k of column c of B is in lane 4 c + k % 4, register k / 4.
// A lane's sum i is at row lane / 4 + 8 (i / 2), column 2 (lane % 4) + i % 2.
INLINE Floats emulate_mma(local float *exchange, Floats sums, Floats a, float2 b) {
    int item = (int)get_local_id(0);
    vstore4(a, 0, exchange + (6 * item));
    vstore2(b, 0, exchange + (6 * item) + 4);
    barrier(CLK_LOCAL_MEM_FENCE);
    local const uint *warp = (local const uint *)exchange + (6 * (item / 32 * 32));
    for (int k = 0; k < 8; k++) {
        local const uint *row = warp + (6 * ((4 * (item % 32 / 4)) + (k % 4))) + (2 * (k / 4));
        local const uint *column = warp + (6 * ((4 * 2 * (item % 4)) + (k % 4))) + 4 + (k / 4);
        sums += (Floats)(multiply_words(row[0], column[0]), multiply_words(row[0], column[6 * 4]),
                         multiply_words(row[1], column[0]), multiply_words(row[1], column[6 * 4]));
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return sums;
}
