// A user's own op, bound with Python's C API. It trusts its indices.
#include <Python.h>

static long long number_from(PyObject* tensor, const char* method) {
  PyObject* const number = PyObject_CallMethod(tensor, method, NULL);
  const long long value = PyLong_AsLongLong(number);
  Py_DECREF(number);
  return value;
}

void count_cells(const long long* cells, long long count, float* counts) {
  for (long long index = 0; index < count; ++index) counts[cells[index]] += 1;
}

static PyObject* count(PyObject* module, PyObject* arguments) {
  PyObject* cells = NULL;
  PyObject* counts = NULL;
  if (!PyArg_ParseTuple(arguments, "OO", &cells, &counts)) return NULL;
  count_cells((long long*)number_from(cells, "data_ptr"), number_from(cells, "numel"),
              (float*)number_from(counts, "data_ptr"));
  Py_RETURN_NONE;
}

static PyObject* count_at(PyObject* module, PyObject* arguments) {
  long long cells = 0;
  long long length = 0;
  long long counts = 0;
  if (!PyArg_ParseTuple(arguments, "LLL", &cells, &length, &counts)) return NULL;
  count_cells((long long*)cells, length, (float*)counts);
  Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"count", count, METH_VARARGS, "count(cells: Tensor, counts: Tensor)"},
                                {"count_at", count_at, METH_VARARGS, NULL},
                                {NULL, NULL, 0, NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "cell_counts", NULL, 0, methods};

PyMODINIT_FUNC PyInit_cell_counts(void) { return PyModuleDef_Init(&definition); }
