// What a launch of each of the driver's handles runs. A handle is a kernel or an executable graph.
#include "libc.h"

typedef uintptr_t Word;

typedef struct {
    char* text;
    size_t length, room;
} Lines;

static void append(Lines* lines, const char* text) {
    size_t more = strlen(text);
    if (lines->length + more >= lines->room) lines->text = realloc(lines->text, lines->room = 2 * (lines->length + more + 1));
    memcpy(lines->text + lines->length, text, more + 1);
    lines->length += more;
}

// A kernel has one step, and a graph has one for each node.
typedef struct {
    Word node;
    // A line for each kernel. An empty line stands for one whose name cannot be told, and `?` for a conditional node.
    Lines names;
    uint64_t kernels;
    int is_disabled, is_recorded;
} Step;

typedef struct {
    Word handle;
    Step* steps;
    size_t size;
} Launchable;

static char busy;
static Launchable* table;
static size_t capacity, used;

static void lock(void) {
    while (__atomic_test_and_set(&busy, __ATOMIC_ACQUIRE)) sched_yield();
}

static void unlock(void) { __atomic_clear(&busy, __ATOMIC_RELEASE); }

// The caller of each function below holds the lock.

static Launchable* place_in(Launchable* entries, size_t size, Word handle) {
    size_t at = (handle * 0x9e3779b97f4a7c15u) >> 32;
    while (entries[at %= size].handle && entries[at].handle != handle) at++;
    return &entries[at];
}

static Launchable* find(Word handle) {
    Launchable* entry = capacity ? place_in(table, capacity, handle) : 0;
    return entry && entry->handle ? entry : 0;
}

static Step* find_step(Word graph, Word node) {
    Launchable* known = find(graph);
    for (size_t at = 0; known && at < known->size; at++)
        if (known->steps[at].node == node) return &known->steps[at];
    return 0;
}

// The driver reuses handles, so the entry may hold another's steps. Those that fit stay, to be replaced.
static Launchable* entry_with(Word handle, size_t size) {
    if (2 * used >= capacity) {
        size_t larger = capacity ? 4 * capacity : 1024;
        Launchable* entries = calloc(larger, sizeof *entries);
        for (size_t at = 0; at < capacity; at++)
            if (table[at].handle) *place_in(entries, larger, table[at].handle) = table[at];
        free(table);
        table = entries, capacity = larger;
    }
    Launchable* entry = place_in(table, capacity, handle);
    used += !entry->handle;
    entry->handle = handle;
    while (entry->size > size) free(entry->steps[--entry->size].names.text);
    if (entry->size < size) entry->steps = realloc(entry->steps, size * sizeof(Step));
    while (entry->size < size) entry->steps[entry->size++] = (Step){0};
    return entry;
}

// Takes the names of `with` over.
static void replace_kernels(Step* step, Step with) {
    step->is_recorded &= step->names.text && with.names.text && !strcmp(step->names.text, with.names.text);
    free(step->names.text);
    step->names = with.names, step->kernels = with.kernels;
}
