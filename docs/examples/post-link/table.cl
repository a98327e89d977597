int entry(private const int *table, int index)
{
    return table[index];
}
