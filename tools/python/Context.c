/* The module kiln._context: calls a compiled library on DLPack capsules. */
#include <Python.h>

#include "kiln_dlpack.h"

#include <dlfcn.h>
#include <string.h>

/* DLPack 1's managed tensor, which older headers lack. */
typedef struct Versioned {
  uint32_t major, minor;
  void *manager, *deleter;
  uint64_t flags;
  DLTensor tensor;
} Versioned;
enum { READ_ONLY = 1 };

#define RUNTIME_FUNCTIONS(X)                                                   \
  X(kiln_create)                                                               \
  X(kiln_destroy)                                                              \
  X(kiln_synchronize)                                                          \
  X(kiln_last_error)                                                           \
  X(kiln_describe_outputs)                                                     \
  X(kiln_output_shape)                                                         \
  X(kiln_run_dlpack)

typedef struct Context {
  PyObject base;
#define DECLARE(name) typeof(name) *(name);
  RUNTIME_FUNCTIONS(DECLARE)
  kiln_context *context;
  /* `export` turns an input into a capsule, and `lend` an output. Each of
     `makers` turns a shape into a new array for one output, or is the number of
     the input that the output overwrites. Unless it is None, `trim` gets each
     output's number, array and final shape, and gives the result. */
  PyObject *export, *lend, *makers, *trim;
  int waits;
  /* Held for a whole call, which uses `tensors`. */
  PyThread_type_lock lock;
  DLTensor *tensors;
  Py_ssize_t inputs, outputs;
} Context;

static bool check(const Context *self, kiln_status status) {
  if (status == KILN_OK)
    return true;
  bool is_misuse = status == KILN_INVALID_ARGUMENT ||
                   status == KILN_SIZE_OUT_OF_BOUNDS ||
                   status == KILN_CHECK_FAILED;
  PyErr_Format(is_misuse                      ? PyExc_ValueError
               : status == KILN_OUT_OF_MEMORY ? PyExc_MemoryError
                                              : PyExc_RuntimeError,
               "%s", self->kiln_last_error());
  return false;
}

static bool find(void *library, const char *symbol, void *pointer) {
  void *address = library ? dlsym(library, symbol) : NULL;
  if (!address)
    PyErr_Format(PyExc_OSError, "%s", dlerror());
  memcpy(pointer, (const void *)&address, sizeof address);
  return address;
}

static bool open_context(Context *self, PyObject *arguments) {
  const char *path, *symbol;
  unsigned long long stream;
  kiln_options options = {0};
  PyObject *export, *lend, *makers, *trim;
  if (!PyArg_ParseTuple(arguments, "ysyiiKnOOO!Op", &path, &symbol,
                        &options.weights_path, &options.threads,
                        &options.device, &stream, &self->inputs, &export, &lend,
                        &PyTuple_Type, &makers, &trim, &self->waits))
    return false;
  options.stream = (void *)(uintptr_t)stream;
  self->export = Py_NewRef(export);
  self->lend = Py_NewRef(lend);
  self->makers = Py_NewRef(makers);
  self->trim = Py_NewRef(trim);
  self->outputs = PyTuple_Size(makers);
  self->tensors = PyMem_Calloc(self->inputs + self->outputs, sizeof(DLTensor));
  self->lock = PyThread_allocate_lock();
  if (!self->tensors || !self->lock)
    return PyErr_NoMemory();

  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  const kiln_module *module;
#define FIND(name) &&find(library, #name, (void *)&self->name)
  return find(library, symbol, (void *)&module) RUNTIME_FUNCTIONS(FIND) &&
         check(self, self->kiln_create(module, &options, &self->context));
}

static PyObject *create(PyTypeObject *type, PyObject *arguments,
                        PyObject *keywords) {
  PyObject *self = PyType_GenericNew(type, arguments, keywords);
  if (self && !open_context((Context *)self, arguments))
    Py_CLEAR(self);
  return self;
}

static void destroy(PyObject *object) {
  Context *self = (Context *)object;
  if (self->context)
    self->kiln_destroy(self->context);
  if (self->lock)
    PyThread_free_lock(self->lock);
  PyMem_Free(self->tensors);
  Py_XDECREF(self->export);
  Py_XDECREF(self->lend);
  Py_XDECREF(self->makers);
  Py_XDECREF(self->trim);
  PyObject *type = (PyObject *)Py_TYPE(object);
  PyObject_Free(object);
  Py_DECREF(type);
}

static bool set_item(PyObject *tuple, Py_ssize_t number, PyObject *item) {
  return item && PyTuple_SetItem(tuple, number, item) == 0;
}

/* Sets tensor `number`, and keeps in `capsules` what holds its memory. */
static bool borrow(Context *self, PyObject *array, PyObject *capsules,
                   Py_ssize_t number) {
  PyObject *capsule = PyObject_CallFunctionObjArgs(
      number < self->inputs ? self->export : self->lend, array, NULL);
  if (!set_item(capsules, number, capsule))
    return false;
  const DLTensor *tensor;
  if (PyCapsule_IsValid(capsule, "dltensor_versioned")) {
    const Versioned *lent = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    if (number >= self->inputs && lent->flags & READ_ONLY)
      return PyErr_Format(PyExc_ValueError,
                          "output %zd overwrites an input that is read-only",
                          number - self->inputs);
    tensor = &lent->tensor;
  } else {
    tensor = PyCapsule_GetPointer(capsule, "dltensor");
  }
  if (tensor)
    self->tensors[number] = *tensor;
  return tensor;
}

static PyObject *shape_of(const Context *self, Py_ssize_t output) {
  const int64_t *extents = self->kiln_output_shape(self->context, output);
  int rank = self->tensors[self->inputs + output].ndim;
  PyObject *shape = PyTuple_New(rank);
  for (int axis = 0; shape && axis < rank; ++axis) {
    PyObject *extent = PyLong_FromLongLong(extents[axis]);
    if (!extent || PyTuple_SetItem(shape, axis, extent) != 0)
      Py_CLEAR(shape);
  }
  return shape;
}

static bool run(Context *self, PyObject *arrays, PyObject *capsules,
                PyObject *results) {
  for (Py_ssize_t i = 0; i < self->inputs; ++i)
    if (!borrow(self, PyTuple_GetItem(arrays, i), capsules, i))
      return false;
  DLTensor *outputs = self->tensors + self->inputs;
  if (!check(self,
             self->kiln_describe_outputs(self->context, self->tensors,
                                         self->inputs, outputs, self->outputs)))
    return false;
  for (Py_ssize_t i = 0; i < self->outputs; ++i) {
    PyObject *maker = PyTuple_GetItem(self->makers, i);
    PyObject *array =
        PyLong_Check(maker)
            ? Py_XNewRef(PyTuple_GetItem(arrays, PyLong_AsSsize_t(maker)))
            : PyObject_CallFunction(maker, "(N)", shape_of(self, i));
    if (!set_item(results, i, array) ||
        !borrow(self, array, capsules, self->inputs + i))
      return false;
  }
  PyThreadState *state = PyEval_SaveThread();
  kiln_status status = self->kiln_run_dlpack(
      self->context, self->tensors, self->inputs, outputs, self->outputs);
  if (status == KILN_OK && self->waits)
    status = self->kiln_synchronize(self->context);
  PyEval_RestoreThread(state);
  bool done = check(self, status);
  for (Py_ssize_t i = 0; done && self->trim != Py_None && i < self->outputs;
       ++i)
    done = set_item(results, i,
                    PyObject_CallFunction(self->trim, "nON", i,
                                          PyTuple_GetItem(results, i),
                                          shape_of(self, i)));
  return done;
}

static PyObject *call(PyObject *object, PyObject *arrays, PyObject *keywords) {
  (void)keywords;
  Context *self = (Context *)object;
  if (PyTuple_Size(arrays) != self->inputs)
    return PyErr_Format(PyExc_TypeError, "expected %zd inputs, got %zd",
                        self->inputs, PyTuple_Size(arrays));
  if (!PyThread_acquire_lock(self->lock, NOWAIT_LOCK)) {
    PyThreadState *state = PyEval_SaveThread();
    PyThread_acquire_lock(self->lock, WAIT_LOCK);
    PyEval_RestoreThread(state);
  }
  PyObject *capsules = PyTuple_New(self->inputs + self->outputs);
  PyObject *results = PyTuple_New(self->outputs), *answer = NULL;
  if (capsules && results && run(self, arrays, capsules, results))
    answer =
        Py_NewRef(self->outputs == 1 ? PyTuple_GetItem(results, 0) : results);
  PyThread_release_lock(self->lock);
  Py_XDECREF(capsules);
  Py_XDECREF(results);
  return answer;
}

PyMODINIT_FUNC PyInit__context(void) {
  static PyType_Slot slots[] = {
      {Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_call, call}, {0}};
  static PyType_Spec spec = {"kiln._context.Context", sizeof(Context), 0,
                             Py_TPFLAGS_DEFAULT, slots};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT,
                                   .m_name = "kiln._context", .m_size = -1};
  PyObject *module = PyModule_Create(&definition);
  PyObject *type = module ? PyType_FromSpec(&spec) : NULL;
  if (!type || PyModule_AddObjectRef(module, "Context", type) != 0)
    Py_CLEAR(module);
  Py_XDECREF(type);
  return module;
}
