// Values that nothing needs are left out, and one that is used once is written where it is used.
#include "compiler/loop/loop.h"

#include <math.h>

static const char *const spellings[] = {
#define X(identifier, pure, spelling) spelling,
    LOOP_OPERATIONS(X)
#undef X
};

enum { LONGEST_EXPRESSION = 12 };

typedef struct {
    FILE *out;
    const Routine *routine;
    int depth, last_number;
} Printer;

static bool has_effect(const Value *value) {
    return value->is.type == TYPE_NONE || value->is.op == LOOP_FOR;
}

// A value keeps its name if moving it could enter a loop or cross a write.
static bool can_move(const Routine *routine, const Value *value, const Value *user) {
    Opcode op = value->is.op;
    bool loads = op >= LOOP_LOAD && op <= LOOP_GATHER;
    if (op == LOOP_VARIABLE || op == LOOP_FOR || user->is.op == LOOP_FOR || value->block != user->block)
        return false;
    return !loads || !routine->arrays.at[value->is.array[0]].written;
}

static void count_uses(const Routine *routine, const Block *block) {
    for (int i = block ? block->values.count - 1 : -1; i >= 0; i--) {
        Value *value = block->values.at[i];
        count_uses(routine, value->otherwise);
        count_uses(routine, value->body);
        for (int k = 0; (value->uses || has_effect(value)) && k < 3 && value->is.operand[k]; k++)
            value->is.operand[k]->uses += can_move(routine, value->is.operand[k], value) ? 1 : 2;
    }
}

static void clear_uses(const Block *block) {
    for (int i = 0; block && i < block->values.count; i++) {
        Value *value = block->values.at[i];
        value->uses = value->number = 0;
        clear_uses(value->body);
        clear_uses(value->otherwise);
    }
}

static void print_float(FILE *out, double number) {
    if (isfinite(number))
        fprintf(out, number == floor(number) && fabs(number) < 1e9 ? "%.1ff" : "%.9gf", number);
    else
        fputs(isnan(number) ? "NOT_A_NUMBER" : number < 0 ? "-INFINITE" : "INFINITE", out);
}

static const char *spelling_of(const Value *value) {
    return value->is.op == LOOP_MAP ? function_info[value->is.function].spelling : spellings[value->is.op];
}

static void print_expression(const Printer *printer, const Value *value);

static void print_operand(const Printer *printer, const Value *value, bool delimited) {
    if (value->number) {
        fprintf(printer->out, "%c%d", value->is.op == LOOP_FOR ? 'i' : 'v', value->number);
        return;
    }
    const char *spelling = spelling_of(value);
    bool is_operator = (spelling[0] == '$' && spelling[2]) || spelling[0] == '-';
    bool enclose = !delimited && (is_operator || signbit(value->is.real));
    fputs(enclose ? "(" : "", printer->out);
    print_expression(printer, value);
    fputs(enclose ? ")" : "", printer->out);
}

static void print_expression(const Printer *printer, const Value *value) {
    if (value->is.op == LOOP_FLOAT)
        print_float(printer->out, value->is.real);
    const Value *second = value->is.operand[1];
    if (value->is.op == LOOP_ADD && second->is.op == LOOP_INTEGER && second->is.integer[0] < 0) {
        print_operand(printer, value->is.operand[0], false);
        fprintf(printer->out, " - %lld", -(long long)second->is.integer[0]);
        return;
    }
    const char *spelling = spelling_of(value);
    for (const char *at = spelling; *at; at++) {
        if (*at == '$') {
            bool opens = at > spelling && (strchr("([", at[-1]) || (at[-1] == ' ' && strchr(",=", at[-2])));
            print_operand(printer, value->is.operand[at[1] - '0'], opens && strchr(",)]", at[2]));
            at++;
        } else if (*at == '@') {
            fprintf(printer->out, "a%d", value->is.array[*++at - '0']);
        } else if (*at == '#') {
            fprintf(printer->out, "%lld", (long long)value->is.integer[*++at - '0']);
        } else {
            fputc(*at, printer->out);
        }
    }
}

static const char *type_name(const Value *value) {
    static const char *const names[][2] = {[TYPE_BOOL] = {"bool", "Ints"},
                                           [TYPE_INT] = {"Integer", "Ints"},
                                           [TYPE_FLOAT] = {"float", "Floats"},
                                           [TYPE_MATRIX] = {"Matrix"}};
    return names[value->is.type][value->is.is_vector];
}

// A variable is read in place only by the assignment that follows at once.
static bool feeds_next_assignment(const Block *block, int position) {
    const Value *value = block->values.at[position];
    while (++position < block->values.count) {
        const Value *user = block->values.at[position];
        bool uses =
            user->is.operand[0] == value || user->is.operand[1] == value || user->is.operand[2] == value;
        if (!is_pure_opcode[user->is.op] && user->is.op != LOOP_GET)
            return uses;
        if (uses && user->uses != 1)
            return true;
        value = uses ? user : value;
    }
    return false;
}

static bool stays_inline(const Block *block, int position) {
    Value *value = block->values.at[position];
    value->length = 1;
    for (int i = 0; i < 3 && value->is.operand[i]; i++)
        value->length += value->is.operand[i]->number ? 0 : value->is.operand[i]->length;
    return value->uses == 1 && value->length <= LONGEST_EXPRESSION &&
           (value->is.op != LOOP_GET || feeds_next_assignment(block, position));
}

static void print_block(Printer *printer, const Block *block);

static void print_body(Printer *printer, const Block *body) {
    fputs(" {\n", printer->out);
    print_block(printer, body);
    fprintf(printer->out, "%*s}", 4 * printer->depth, "");
}

static void print_statement(Printer *printer, Value *value) {
    FILE *out = printer->out;
    int number = value->is.type == TYPE_NONE ? 0 : ++printer->last_number;
    fprintf(out, "%*s", 4 * printer->depth, "");
    if (value->is.op == LOOP_FOR) {
        value->number = number;
        fprintf(out, "%sfor (Integer i%d = ", value->is.integer[0] ? "ROLLED " : "", number);
        print_operand(printer, value->is.operand[0], true);
        fprintf(out, "; i%d < ", number);
        print_operand(printer, value->is.operand[1], false);
        fprintf(out, "; i%d++)", number);
        print_body(printer, value->body);
    } else if (value->is.op == LOOP_IF) {
        fputs("if (", out);
        print_operand(printer, value->is.operand[0], true);
        fputs(")", out);
        print_body(printer, value->body);
        if (value->otherwise) {
            fputs(" else", out);
            print_body(printer, value->otherwise);
        }
    } else {
        if (value->is.type != TYPE_NONE)
            fprintf(out, "%s v%d = ", type_name(value), number);
        print_expression(printer, value);
        value->number = number;
        fputc(';', out);
    }
    fputc('\n', out);
}

static void print_block(Printer *printer, const Block *block) {
    printer->depth++;
    for (int i = 0; i < block->values.count; i++) {
        Value *value = block->values.at[i];
        if (has_effect(value) || (value->uses && !stays_inline(block, i)))
            print_statement(printer, value);
    }
    printer->depth--;
}

void print_routine(FILE *out, Routine *routine) {
    for (int i = 0; i < routine->arrays.count; i++) {
        const Array *array = &routine->arrays.at[i];
        if (array->space != MEMORY_CONSTANT)
            continue;
        fprintf(out, "    CONSTANT float a%d[] = {", i);
        for (int64_t k = 0; k < array->size; k++) {
            fputs(k ? ", " : "", out);
            print_float(out, (float)array->table[k]);
        }
        fputs("};\n", out);
    }
    clear_uses(routine->body);
    count_uses(routine, routine->body);
    print_block(&(Printer){.out = out, .routine = routine}, routine->body);
}
