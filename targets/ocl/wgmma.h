// Hopper's wgmma, as inline PTX. The driver takes it only in a second build, so it is hidden in comments
// that runtime/opencl/build.c opens. The sums, and rows that it takes as fragments, are PTX registers that
// the OpenCL compiler never sees, since any move of one would make the instructions wait for each other.
#pragma once

#ifdef WGMMA_BF16
#define HIDDEN(instruction) __asm__ volatile("//sm_90a " instruction ::: "memory")

// A work-item holds eight sums of each 16 columns.
#define UP_TO_16(F, JOIN, repeat) F(repeat, 0)
#define UP_TO_32(F, JOIN, repeat) UP_TO_16(F, JOIN, repeat) JOIN F(repeat, 1)
#define UP_TO_48(F, JOIN, repeat) UP_TO_32(F, JOIN, repeat) JOIN F(repeat, 2)
#define UP_TO_64(F, JOIN, repeat) UP_TO_48(F, JOIN, repeat) JOIN F(repeat, 3)
#define UP_TO_80(F, JOIN, repeat) UP_TO_64(F, JOIN, repeat) JOIN F(repeat, 4)
#define UP_TO_96(F, JOIN, repeat) UP_TO_80(F, JOIN, repeat) JOIN F(repeat, 5)
#define UP_TO_112(F, JOIN, repeat) UP_TO_96(F, JOIN, repeat) JOIN F(repeat, 6)
#define UP_TO_128(F, JOIN, repeat) UP_TO_112(F, JOIN, repeat) JOIN F(repeat, 7)
#define UP_TO_144(F, JOIN, repeat) UP_TO_128(F, JOIN, repeat) JOIN F(repeat, 8)
#define UP_TO_160(F, JOIN, repeat) UP_TO_144(F, JOIN, repeat) JOIN F(repeat, 9)
#define UP_TO_176(F, JOIN, repeat) UP_TO_160(F, JOIN, repeat) JOIN F(repeat, 10)
#define UP_TO_192(F, JOIN, repeat) UP_TO_176(F, JOIN, repeat) JOIN F(repeat, 11)
#define UP_TO_208(F, JOIN, repeat) UP_TO_192(F, JOIN, repeat) JOIN F(repeat, 12)
#define UP_TO_224(F, JOIN, repeat) UP_TO_208(F, JOIN, repeat) JOIN F(repeat, 13)
#define UP_TO_240(F, JOIN, repeat) UP_TO_224(F, JOIN, repeat) JOIN F(repeat, 14)
#define UP_TO_256(F, JOIN, repeat) UP_TO_240(F, JOIN, repeat) JOIN F(repeat, 15)
#define SUM(repeat, block, part, word) "sum" #repeat "_" #block "_" #part #word
#define FOUR(F, JOIN, repeat, block, part)                                                                   \
    F(SUM(repeat, block, part, 0))                                                                           \
    JOIN F(SUM(repeat, block, part, 1)) JOIN F(SUM(repeat, block, part, 2))                                  \
        JOIN F(SUM(repeat, block, part, 3))
#define NAME(sum) sum
// To minus zero: where ptxas folds a plain one into the first product, it may make all products wait.
#define CLEAR(sum) "mov.f32 " sum ", 0f80000000;"
#define NAME_BLOCK(repeat, block) FOUR(NAME, ",", repeat, block, 0) "," FOUR(NAME, ",", repeat, block, 1)
#define CLEAR_BLOCK(repeat, block) FOUR(CLEAR, "", repeat, block, 0) FOUR(CLEAR, "", repeat, block, 1)

#undef BEGIN_SUMS
#define BEGIN_SUMS                                                                                           \
    __asm__ volatile(".reg .b32 rows_x<8>, rows_y<8>, rows_z<8>, rows_w<8>; .reg .f32 " UP_TO_256(           \
        NAME_BLOCK, ",", 0) "," UP_TO_256(NAME_BLOCK, ",", 1) ";")
#define clear_sums(repeat, columns) __asm__ volatile(UP_TO_##columns(CLEAR_BLOCK, "", repeat))
#define READ(sum)                                                                                            \
    ({                                                                                                       \
        float value;                                                                                         \
        __asm__ volatile("mov.f32 %0, " sum ";" : "=f"(value));                                              \
        value;                                                                                               \
    })
#define COMMA ,
#define read_sums(repeat, block, part) ((Floats)(FOUR(READ, COMMA, repeat, block, part)))

// PTX's matrix descriptor. In units of 16 bytes it holds the start, the distance to the next strip and that
// to the next eight lines; then the width of the swizzle.
typedef ulong Matrix;
INLINE Matrix panel_at(local const float *scratch, uint cell, uint pitch, uint lines) {
    uint swizzle = pitch == 32 ? 1 : pitch == 16 ? 2 : 3;
    return upsample(2 * pitch | swizzle << 30,
                    ((uint)(size_t)scratch >> 4 & 0x3fffU) + (lines * pitch / 4 << 16) + cell);
}

#define show_panels() __asm__ volatile("fence.proxy.async.shared::cta;" ::: "memory")
#define begin_products() HIDDEN("wgmma.fence.sync.aligned;")
#define commit_products() HIDDEN("wgmma.commit_group.sync.aligned;")
#define await_products(unfinished) HIDDEN("wgmma.wait_group.sync.aligned " #unfinished ";")
#define WGMMA(repeat, columns)                                                                               \
    "//sm_90a wgmma.mma_async.sync.aligned.m64n" #columns                                                    \
    "k16.f32.bf16.bf16 {" UP_TO_##columns(NAME_BLOCK, ",", repeat) "}, "
#define multiply_panels(repeat, columns, first, first_is_turned, second, second_is_turned)                   \
    __asm__ volatile(WGMMA(repeat, columns) "%0, %1, 1, 1, 1, " #first_is_turned ", " #second_is_turned      \
                                            ";" ::"l"(first),                                                \
                     "l"(second)                                                                             \
                     : "memory")
#define multiply_rows(repeat, columns, slot, second, second_is_turned)                                       \
    __asm__ volatile(WGMMA(repeat, columns) ROWS(slot) ", %0, 1, 1, 1, " #second_is_turned ";" ::"l"(second) \
                     : "memory")
#define ROWS(slot) "{rows_x" #slot ", rows_y" #slot ", rows_z" #slot ", rows_w" #slot "}"
#define set_rows(slot, rows)                                                                                 \
    __asm__ volatile("mov.b32 rows_x" #slot ", %0; mov.b32 rows_y" #slot ", %1; mov.b32 rows_z" #slot        \
                     ", %2; mov.b32 rows_w" #slot ", %3;" ::OPERAND((rows).x),                               \
                     OPERAND((rows).y), OPERAND((rows).z), OPERAND((rows).w))
#endif
