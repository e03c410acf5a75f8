#include <Python.h>
#include <blasdot.h>

static int read_numbers(PyObject *sequence, double *numbers, Py_ssize_t length) {
    for (Py_ssize_t i = 0; i < length && !PyErr_Occurred(); i++) {
        PyObject *item = PySequence_GetItem(sequence, i);
        if (item) numbers[i] = PyFloat_AsDouble(item);
        Py_XDECREF(item);
    }
    return !PyErr_Occurred();
}

static PyObject *dot(PyObject *module, PyObject *args) {
    PyObject *x, *y, *result = NULL;
    if (!PyArg_ParseTuple(args, "OO", &x, &y)) return NULL;
    Py_ssize_t length = PySequence_Length(x);
    if (length < 0 || length > INT_MAX / 2 || length != PySequence_Length(y))
        return PyErr_Format(PyExc_ValueError, "expected two sequences of one length");
    double *numbers = PyMem_New(double, 2 * length);
    if (!numbers) return PyErr_NoMemory();
    if (read_numbers(x, numbers, length) && read_numbers(y, numbers + length, length))
        result = PyFloat_FromDouble(blasdot((int)length, numbers, numbers + length));
    PyMem_Free(numbers);
    return result;
}

static PyObject *libraries(PyObject *module, PyObject *unused) { return PyUnicode_FromString(blasdot_libraries()); }

static PyMethodDef methods[] = {
    {"dot", dot, METH_VARARGS, "The dot product of two sequences."},
    {"libraries", libraries, METH_NOARGS, "The numerical libraries in use, a line each."},
    {NULL},
};
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "pyblasdot", NULL, -1, methods};

PyMODINIT_FUNC PyInit_pyblasdot(void) { return PyModule_Create(&definition); }
