#ifndef BLASDOT_H
#define BLASDOT_H

double blasdot(int length, const double *x, const double *y);

/* One line for each numerical library in use, with the version that it reports itself. */
const char *blasdot_libraries(void);

#endif
