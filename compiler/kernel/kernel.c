#include "compiler/kernel/kernel.h"

const Shape *kernel_space(const Kernel *kernel) {
    const Node *anchor = anchor_of(kernel);
    bool sums =
        anchor->is.op == OP_SCATTER || kernel->kind == KERNEL_REDUCE || kernel->kind == KERNEL_CONTRACT;
    return sums ? &anchor->is.indexing->space : &anchor->is.shape;
}

int64_t kernel_extent(const Kernel *kernel, int axis) {
    return extent_of(kernel_space(kernel)->dim[axis], kernel->region->chunk);
}

unsigned axes_of_line(const Node *anchor) {
    if (anchor->is.op == OP_LINEAR)
        return first_axes(anchor->is.matrix->to.rank) << anchor->is.axis;
    return anchor->is.op == OP_SCATTER ? 1U << anchor->is.axis : 0;
}

bool contains_node(const Nodes *nodes, const Node *node) {
    EACH (each, *nodes)
        if (*each == node)
            return true;
    return false;
}

Buffer *written_buffer(const Program *program, const Node *node) {
    const Placement *place = placement(program, node);
    return place->partial ? place->partial : place->buffer;
}

DlmType storage_type(const Program *program, const Node *node) {
    if (node->is.op == OP_INPUT || node->is.storage != DLM_F32)
        return node->is.storage;
    if (placement(program, node)->result)
        return DLM_F32;
    bool small_position = node->is.op == OP_REDUCE && node->is.reduction == REDUCE_ARGMAX &&
                          size_along(&node->is.indexing->space, ~first_axes(node->is.shape.rank), 1) <= 256;
    return small_position || (node->is.kind == KIND_BOOLEAN && node->is.op == OP_MAP) ? DLM_U8 : DLM_F32;
}

const Node *stored_operand(const Program *program, const Node *operand) {
    if (operand->is.op != OP_RESHAPE)
        return operand;
    const Node *source = operand->input[0];
    bool same_bytes = is_row_major(source, placement(program, source)->layout) &&
                      is_row_major(operand, placement(program, operand)->layout);
    return same_bytes ? source : operand;
}

double kernel_flops(const Kernel *kernel, int batch) {
    double a_term = anchor_of(kernel)->is.function == FN_PAIR ? 4 : 2;
    return kernel->kind == KERNEL_CONTRACT ? a_term * (double)shape_size(kernel_space(kernel), batch) : 0;
}

static double total_bytes(const Program *program, const Nodes *nodes) {
    double bytes = 0;
    EACH (node, *nodes)
        bytes += (double)shape_size(&(*node)->is.shape, program->lowering.batch) *
                 dlm_type_bytes(storage_type(program, *node));
    return bytes;
}

double kernel_bytes(const Program *program, const Kernel *kernel) {
    return total_bytes(program, &kernel->loads) + total_bytes(program, &kernel->stores);
}
