/* About 100 instructions at -O1, such as a query engine might hand to a JIT: a filter, a hash table and sums. */

struct row { long key; double price; int count; short kind; };
struct group { long key, rows, count; double sum, squares, most; };

long aggregate(const struct row *rows, long size, struct group *groups, unsigned long mask, double least) {
    long used = 0;
    for (const struct row *row = rows; row != rows + size; row++) {
        if (row->price < least || row->count <= 0 || (row->kind & 6) == 4) continue;
        unsigned long hash = row->key;
        hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9;
        hash = (hash ^ hash >> 27) * 0x94d049bb133111eb;
        hash ^= hash >> 31;
        struct group *group = &groups[hash & mask];
        while (group->rows && group->key != row->key) group = &groups[++hash & mask];
        used += !group->rows++;
        double total = row->price * row->count;
        if (row->kind == 3) total -= total / (row->count % 7 + 10);
        group->key = row->key;
        group->count += row->count << (row->kind & 1);
        group->sum += total;
        group->squares += total * total;
        if (total > group->most) group->most = total;
    }
    return used;
}
