// NVIDIA's instructions that targets/ocl/target.c describes, as inline PTX. A pointer into local memory,
// cast to 32 bits, is an address in PTX's shared space.
#pragma once

// Read anew by each kernel, or a chain would keep what its links have in common in registers all along.
INLINE Integer work_item(void) {
    uint item;
    __asm__ volatile("mov.u32 %0, %%tid.x;" : "=r"(item));
    return item % GROUP_SIZE;
}

// One instruction each. The root is right to within two units in the last place.
#define f_sqrt native_sqrt
#define DEFINE_EXTREME(name, instruction)                                                                    \
    INLINE float name(float a, float b) {                                                                    \
        __asm__(instruction ".NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));                                      \
        return a;                                                                                            \
    }
DEFINE_EXTREME(f_maximum, "max")
DEFINE_EXTREME(f_minimum, "min")

#define SHARED(pointer) "r"((uint)(size_t)(pointer))

// An operand that is read again is also kept in the first-level cache. Where nothing exists, no byte is read
// and the 16 are zeros.
#define COPY_AS(caching, to, from, bytes)                                                                    \
    __asm__ volatile("cp.async." caching ".shared.global [%0], [%1], 16, %2;" ::SHARED(to),                  \
                     "l"((ulong)(size_t)(from)), "r"(bytes)                                                  \
                     : "memory")
INLINE void copy_cell(local float *to, global const void *from, int bytes, bool again) {
    if (again)
        COPY_AS("ca", to, from, bytes);
    else
        COPY_AS("cg", to, from, bytes);
}
#undef COPY_AS
#define copy_ahead(to, array, offset, exists, again)                                                         \
    copy_cell(to, (array) + ((exists) ? (offset) : 0), (exists) ? 16 : 0, again)
#define commit_copies() __asm__ volatile("cp.async.commit_group;" ::: "memory")
#define await_copies(unfinished) __asm__ volatile("cp.async.wait_group " #unfinished ";" ::: "memory")

#define DEFINE_LOAD(name, order)                                                                             \
    INLINE Floats name(local const float *line) {                                                            \
        uint x, y, z, w;                                                                                     \
        __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4" order ".shared.b16 {%0, %1, %2, %3}, [%4];"         \
                         : "=r"(x), "=r"(y), "=r"(z), "=r"(w)                                                \
                         : SHARED(line)                                                                      \
                         : "memory");                                                                        \
        return as_float4((uint4)(x, y, z, w));                                                               \
    }
DEFINE_LOAD(load_rows, "")
DEFINE_LOAD(load_columns, ".trans")

#ifdef MMA_BF16
#define MMA_FORM "m16n8k16.row.col.f32.bf16.bf16.f32"
#define OPERAND(word) "r"(as_uint(word))
INLINE float pack(float first, float last) {
    uint word;
    __asm__("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(first), "f"(last));
    return as_float(word);
}
#else
#define MMA_FORM "m16n8k8.row.col.f32.tf32.tf32.f32"
#define OPERAND(word) "r"(to_tf32(word))
// The product itself would only cut the last bits off.
INLINE uint to_tf32(float x) {
    uint word;
#if FOR_NVIDIA >= 90
    __asm__("cvt.rn.tf32.f32 %0, %1;" : "=r"(word) : "f"(x)); // one instruction, where the other is two
#else
    __asm__("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(x));
#endif
    return word;
}
#endif

#ifndef OUTER_PRODUCT
INLINE Floats multiply_fragments(Floats sums, Floats rows, Floats columns, int part) {
    float x = sums.x, y = sums.y, z = sums.z, w = sums.w;
    float2 eight = part ? columns.zw : columns.xy;
    __asm__ volatile("mma.sync.aligned." MMA_FORM
                     " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(x), "+f"(y), "+f"(z), "+f"(w)
                     : OPERAND(rows.x), OPERAND(rows.y), OPERAND(rows.z), OPERAND(rows.w), OPERAND(eight.x),
                       OPERAND(eight.y));
    return (Floats)(x, y, z, w);
}
#endif
