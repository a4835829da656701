// With debug information, this has enough metadata for LLVM to index it.
struct node { struct node *next; double weight; unsigned kind : 3; char name[12]; };
int report(const char *, ...);

double total(struct node *list, int scale) {
    double sum = 0;
    for (struct node *node = list; node; node = node->next) {
        struct node copy = *node;
        if (__builtin_expect(copy.kind == 7, 0))
            report("odd node %s\n", copy.name);
        switch (copy.kind) {
        case 1: sum += copy.weight * scale; break;
        case 2: sum -= report("two"); break;
        case 5: return sum;
        }
    }
    return sum;
}

int largest(const int *values, int count) {
    int best = 0;
    while (__builtin_expect(count-- > 0, 1))
        best = values[count] > best ? values[count] : best;
    return best;
}
