// Each element of the result has one owner, which takes its updates in order.
// Only unsigned sums and maxima, which no order changes, go by atomics. So the
// result is the same in every run.
#include "Sequences.h"
#include "kiln/Analysis/Access.h"
#include "kiln/Analysis/InPlace.h"
#include "kiln/Codegen/Elements.h"

namespace kiln {
namespace {

class Scatter {
public:
  Scatter(SequenceKernel &kernel, const Schedule &schedule)
      : e(kernel.e), indices(kernel.indices), buffers(kernel.buffers),
        op(kernel.op), schedule(schedule), x(kernel.arrays[0]),
        positions(kernel.arrays[1]), updates(kernel.arrays[2]),
        result(kernel.arrays[3]), dtype(dtypeOf(op->getOperand(0))),
        rows(shapeOf(op->getOperand(0))[0]),
        width(shapeOf(op->getOperand(0))[1]),
        count(shapeOf(op->getOperand(2))[0]) {}

  /// A workgroup copies its rows, and then goes through all the indices.
  Launch byBlocks() {
    int64_t span = schedule.row.span;
    Launch launch{.groups = ceilDiv(rows, span)};
    Expr first = indices.name(e.groupId(), launch.groups) * span;
    Expr own = min(rows - first, span);
    forEachVector(
        isInPlace(op) ? 0 : own * width, [&](const Expr &at, int lanes) {
          Expr place = first * width + at;
          buffers.store(result, place, lanes, buffers.load(x, place, lanes));
        });
    Val begin = indices.emit(first, Prim::I64);
    Val length = indices.emit(own, Prim::I64);
    indices.forEach(count, [&](const Expr &update) {
      Val position = positionAt(update);
      e.ifThen(lessUnsigned(position - begin, length), [&] {
        Expr row = indices.name(position, rows);
        forEachVector(width, [&](const Expr &column, int lanes) {
          Expr place = row * width + column;
          Val old = buffers.load(result, place, lanes);
          buffers.store(result, place, lanes,
                        combine(old, update * width + column, lanes));
        });
      });
    });
    return launch;
  }

  /// A thread holds one vector of one row while it takes that row's updates.
  Launch byVectors() {
    int lanes = schedule.column.lanes;
    return forEachThread(rows, [&](const Expr &row, const Expr &column) {
      Expr place = row * width + column;
      buffers.store(result, place, lanes,
                    takeUpdates(buffers.load(x, place, lanes), row, column));
    });
  }

  /// In place, a thread writes one vector of an update that no later one
  /// replaces.
  Launch byUpdates() {
    int lanes = schedule.column.lanes;
    return forEachThread(count, [&](const Expr &update, const Expr &column) {
      Val position = positionAt(update);
      Val stays = e.loop(
          indices.emit(update + 1, Prim::I64), indices.emit(count, Prim::I64),
          1, lessUnsigned(position, indices.emit(rows, Prim::I64)),
          [&](Val later, ArrayRef<Val> carried) {
            return Vals{carried[0] &
                        (positionAt(indices.name(later, count)) != position)};
          })[0];
      e.ifThen(stays, [&] {
        buffers.store(result, indices.name(position, rows) * width + column,
                      lanes,
                      buffers.load(updates, update * width + column, lanes));
      });
    });
  }

  /// In place, a thread combines one entry of an update.
  Launch byAtomics() {
    return forEachThread(count, [&](const Expr &update, const Expr &column) {
      Val position = positionAt(update);
      Val entry = buffers.load(updates, update * width + column, 1);
      e.ifThen(lessUnsigned(position, indices.emit(rows, Prim::I64)), [&] {
        Expr place = indices.name(position, rows) * width + column;
        Val address = e.addressOf(result.base, Prim::I64) +
                      indices.emit(place * bytesOf(dtype), Prim::I64);
        e.assembly(format("red.global.{0}.{1} [$0], $1;",
                          cast<ScatterRowsOp>(op).getCombiner(), nameOf(dtype)),
                   {address, entry});
      });
    });
  }

private:
  /// A thread for each vector of each of so many rows.
  Launch
  forEachThread(const Expr &height,
                function_ref<void(const Expr &row, const Expr &column)> body) {
    int lanes = schedule.column.lanes, threads = schedule.column.threads;
    Shape vectors{height, floorDiv(width, lanes)};
    Launch launch{.groups = ceilDiv(product(vectors), threads)};
    Val number = e.groupId() * threads + convert(e.threadId(), Prim::I64);
    e.ifThen(number < indices.emit(product(vectors), Prim::I64), [&] {
      Index own = delinearize(indices.name(number, product(vectors)), vectors);
      body(own[0], own[1] * lanes + laneVariable(lanes));
    });
    return launch;
  }

  Val positionAt(const Expr &at) {
    DType type = dtypeOf(op->getOperand(1));
    return convertElement(buffers.load(positions, at, 1), type, DType::I64);
  }

  Val takeUpdates(Val stored, const Expr &row, const Expr &column) {
    bool hasRuns = isa<ScatterRunsOp>(op);
    Val begin = 0, end = indices.emit(count, Prim::I64);
    if (hasRuns) {
      begin = min(max(positionAt(row), 0), end);
      end = min(max(positionAt(row + 1), 0), end);
    }
    auto takeIf = [&](Val condition, Val old, function_ref<Val()> take) {
      return e.ifElse(
          condition, [&] { return Vals{take()}; },
          [&] { return Vals{old}; })[0];
    };
    auto takeOne = [&](Val number, Val old) {
      Expr update = indices.name(number, count);
      auto take = [&] {
        return combine(old, update * width + column, schedule.column.lanes);
      };
      return hasRuns
                 ? take()
                 : takeIf(positionAt(update) == indices.emit(row, Prim::I64),
                          old, take);
    };
    int unroll = schedule.row.unroll;
    return e.loop(
        begin, end, unroll, stored, [&](Val i, ArrayRef<Val> carried) {
          Val running = takeOne(i, carried[0]);
          for (int step = 1; step < unroll; ++step)
            running = takeIf(i + step < end, running,
                             [&] { return takeOne(i + step, running); });
          return Vals{running};
        })[0];
  }

  /// `old`, as it is stored, with the update at `place` combined in.
  Val combine(Val old, const Expr &place, int lanes) {
    Val update = buffers.load(updates, place, lanes);
    StringRef combiner = op->getAttrOfType<mlir::StringAttr>("combiner");
    if (combiner == "replace")
      return update;
    Val a = fromStorage(old, dtype), b = fromStorage(update, dtype);
    return toStorage(combiner == "add"   ? a + b
                     : combiner == "mul" ? a * b
                     : combiner == "min" ? minimumOf(a, b, dtype)
                                         : maximumOf(a, b, dtype),
                     dtype);
  }

  /// Whole vectors, and then single entries.
  void forEachVector(const Expr &length,
                     function_ref<void(const Expr &at, int lanes)> body) {
    int lanes = schedule.column.lanes;
    Expr whole = floorDiv(length, lanes);
    indices.forEach(whole, [&](const Expr &vector) {
      body(vector * lanes + laneVariable(lanes), lanes);
    });
    indices.forEach(mod(length, lanes),
                    [&](const Expr &entry) { body(whole * lanes + entry, 1); });
  }

  Emitter &e;
  Indices &indices;
  Buffers &buffers;
  Operation *op;
  const Schedule &schedule;
  Array x, positions, updates, result;
  DType dtype;
  Expr rows, width, count;
};

} // namespace

Launch emitScatter(SequenceKernel &kernel, const Schedule &schedule) {
  Scatter scatter(kernel, schedule);
  return schedule.row.span        ? scatter.byBlocks()
         : accumulates(kernel.op) ? scatter.byAtomics()
         : isInPlace(kernel.op)   ? scatter.byUpdates()
                                  : scatter.byVectors();
}

} // namespace kiln
