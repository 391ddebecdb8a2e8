// What a program for a GPU holds besides its DlmProgram, whose regions each have one kernel and one chunk.
#pragma once

#include "runtime/program.h"

// Kernels that follow each other may share a launch, in which each has a range of the work-groups. Those
// with the same range run in turn.
typedef struct {
    // The OpenCL kernel that a launch begins with, or NULL for a kernel that shares the launch before it.
    const char *launch;
    int64_t first_group, groups;
} DlmGpuKernel;

// A launch takes the pieces of the arena, and then these. The places are those of every kernel's every
// buffer.
enum { DLM_CL_PLACES, DLM_CL_FIRST_PLACE, DLM_CL_EXAMPLES, DLM_CL_FIRST_GROUP };

// Each has the instructions of those before it. NVIDIA's after Hopper lack its own, and count as Ampere.
typedef enum { DLM_ANY_GPU, DLM_AMPERE, DLM_HOPPER } DlmGpuClass;
// NVIDIA's driver reports 48 KB, but allows this much in arrays that a kernel declares.
enum { DLM_HOPPER_LOCAL_BYTES = 224 << 10 };

typedef struct DlmGpuCode {
    const char *definitions, *source; // what stands before and after targets/ocl/prelude.h
    int group_size, local_bytes;
    DlmGpuClass class;
    const DlmGpuKernel *kernels;
} DlmGpuCode;
