// Merges the running results of the threads that share a row.
#ifndef KILN_LIB_CODEGEN_ACROSSTHREADS_H
#define KILN_LIB_CODEGEN_ACROSSTHREADS_H

#include "Walk.h"

namespace kiln {

class AcrossThreads {
public:
  AcrossThreads(Evaluator &evaluator, const Share &share)
      : e(evaluator.e), indices(evaluator.indices), buffers(evaluator.buffers),
        share(share) {}

  /// Every thread of the workgroup must call it, and all of a row get the same.
  Vals merge(const Reducer &reducer, Vals running);
  /// No workgroup may end while another of its cluster can still read from it.
  void leave();

private:
  int localThreads() const {
    return share.columns.spread.threads / share.cluster;
  }
  Vals mergeCluster(const Reducer &reducer, Vals running);
  Vals mergeInSubgroup(const Reducer &reducer, Vals running, int threads);
  Vals mergeSubgroups(const Reducer &reducer, ArrayRef<Val> running);
  /// Publishes each thread's `running`, and gives a way to read any thread's.
  std::function<Vals(const Expr &thread)> publish(ArrayRef<Val> running);

  Emitter &e;
  Indices &indices;
  Buffers &buffers;
  const Share &share;
  std::map<std::pair<size_t, Prim>, Array> arrays;
};

} // namespace kiln

#endif // KILN_LIB_CODEGEN_ACROSSTHREADS_H
