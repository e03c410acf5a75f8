#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "blasdot.h"

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--libraries") == 0) {
        fputs(blasdot_libraries(), stdout);
        return 0;
    }
    int count = argc - 1;
    if (count == 0 || count % 2 != 0) {
        fputs("usage: blasdot X1 .. Xn Y1 .. Yn | --libraries\n", stderr);
        return 2;
    }
    double values[count];
    for (int i = 0; i < count; i++) values[i] = atof(argv[i + 1]);
    printf("%g\n", blasdot(count / 2, values, values + count / 2));
    return 0;
}
