#include "kiln/Analysis/Grid.h"

#include "kiln/Analysis/Windows.h"

namespace kiln {

static bool usesIndex(const Expr &expr) {
  bool found = false;
  expr.forEachVariable(
      [&](const Expr &v) { found |= v.asAtom()->kind == Atom::Index; });
  return found;
}

static bool canCopy(const Grid &grid, DType dtype) {
  auto isAligned = [&](const Expr &e) {
    return (e * bytesOf(dtype)).divisor() % 16 == 0;
  };
  auto fits = [&](const Grid::Level &level) {
    return level.extent.max() <= INT32_MAX &&
           (level.coordinate.min() >= 0 || !grid.slides.empty());
  };
  auto canStride = [&](const Grid::Level &level) {
    return isAligned(level.stride) && !usesIndex(level.stride) &&
           level.stride.min() > 0 &&
           level.stride.max() * bytesOf(dtype) < int64_t{1} << 40;
  };
  return grid.levels.size() <= 5 && grid.levels[0].stride == 1 &&
         isAligned(grid.origin) && !usesIndex(grid.origin) &&
         llvm::all_of(grid.levels, fits) &&
         llvm::all_of(llvm::drop_begin(grid.levels), canStride);
}

std::optional<Grid> findGrid(const Expr &offset, DType dtype, const Axis &one,
                             const Axis &other) {
  Grid grid{offset, {}};
  for (const Axis *axis : {&one, &other}) {
    std::optional<Expr> stride = offset.strideOf(axis->variable);
    if (!stride || axis->extent.min() < 1)
      return std::nullopt;
    grid.levels.push_back({axis->variable, axis->extent, *stride});
    grid.origin = grid.origin - *stride * axis->variable;
  }
  if (grid.levels[0].stride != 1)
    std::swap(grid.levels[0], grid.levels[1]);

  std::map<Expr, Expr> strides;
  for (const Term &term : grid.origin.terms()) {
    Expr coordinate = 1, stride = term.coefficient;
    for (const auto &atom : term.factors) {
      Expr &part = usesIndex(Expr(atom)) ? coordinate : stride;
      part = part * Expr(atom);
    }
    if (coordinate != 1)
      strides[coordinate] = strides[coordinate] + stride;
  }
  for (const auto &[coordinate, stride] : strides) {
    grid.levels.push_back({coordinate, upperBound(coordinate) + 1, stride});
    grid.origin = grid.origin - coordinate * stride;
  }

  return canCopy(grid, dtype) ? std::optional(grid) : std::nullopt;
}

/// `gridOf` is asked about each plane's load.
static std::optional<Supply>
findPlanes(const Node &factor, Supply supply,
           function_ref<std::optional<Grid>(const Node &)> gridOf,
           bool mayEndEarly = false) {
  SmallVector<const Node *> loads{&factor};
  if (factor.kind == Node::Apply) {
    loads = {factor.operands[1], factor.operands[2]};
    supply.scale = factor.operands[3];
    supply.limit = factor.operands[4];
  }
  for (const Node *load : loads) {
    if (load->kind != Node::Load || !isHalf(load->dtype) ||
        load->conditions.size() > size_t{mayEndEarly} || !load->indices.empty())
      return std::nullopt;
    std::optional<Grid> grid = gridOf(*load);
    if (!grid)
      return std::nullopt;
    supply.planes.push_back({load, *grid});
  }
  return supply;
}

std::optional<Supply> findSupply(const Node &factor, const Axis &free,
                                 const Axis &depth) {
  return findPlanes(factor, {free, depth}, [&](const Node &load) {
    return findGrid(load.expr, load.dtype, free, depth);
  });
}

/// A depth that is cut into parts may overhang its tensor, and copies fill the
/// rest with zeros. All the parts are then one level.
static std::optional<Grid> findGridOfParts(const Node &load, const Axis &free,
                                           const Axis &depth) {
  if (load.conditions.empty())
    return findGrid(load.expr, load.dtype, free, depth);
  const Expr &room = load.conditions[0];
  Expr last = room.substitute([](const Expr &variable) {
    return usesIndex(variable) ? Expr(0) : variable;
  });
  Expr start = last - room - depth.variable;
  std::optional<Expr> stride = load.expr.strideOf(depth.variable);
  // No tile may reach into the next part.
  if (!stride || start.uses(depth.variable) || start.uses(free.variable) ||
      start.min() < 0 || start.divisor() % 64 != 0 ||
      mod(depth.extent, 64) != 0 || last.min() < 0)
    return std::nullopt;
  std::optional<Grid> grid =
      findGrid(load.expr - *stride * start, load.dtype, free, depth);
  if (grid)
    grid->levels[grid->levels[0].coordinate != depth.variable] = {
        last - room, last + 1, *stride};
  return grid;
}

static Grid::Slide slideOf(ConvOp conv, size_t axis) {
  Slide slide = Slide::of(conv, axis);
  Shape window(llvm::drop_begin(shapeOf(conv.getW()), 2));
  return {-slide.low, slide.high - slide.span(window[axis]).max() + 1,
          slide.stride,
          delinearize(Expr::index("tap", product(window)), window)[axis] *
              slide.dilation};
}

bool canCopyWindows(ConvOp conv) {
  size_t rank = rankOf(conv) - 2;
  // A window's corners share 16 bits, and so do its taps.
  int64_t most = (int64_t{1} << (16 / rank - 1)) - 1;
  return conv.getGroups() == 1 && !conv.getTransposed() &&
         typeOf(conv.getW()).getElementCount().isConstant() &&
         typeOf(conv.getX()).getElementCount().min() > 0 &&
         llvm::all_of(llvm::seq(rank), [&](size_t axis) {
           Grid::Slide slide = slideOf(conv, axis);
           return slide.step <= 8 &&
                  std::max({std::abs(slide.low), std::abs(slide.high),
                            slide.tap.max()}) <= most;
         });
}

static std::optional<Grid> findWindows(const Node &load, const Image &image,
                                       ConvOp conv, const Axis &pixel) {
  Index at = delinearize(pixel.variable, dropAxes(shapeOf(conv), {1}));
  Grid grid{load.expr, {}, {}};
  auto addLevel = [&](const Axis &axis, const Expr &coordinate) {
    // Any stride will do for an axis with one entry.
    std::optional<Expr> stride = axis.variable.isConstant()
                                     ? Expr(grid.levels.empty() ? 1 : 8)
                                     : load.expr.strideOf(axis.variable);
    grid.levels.push_back({coordinate, axis.extent, stride.value_or(0)});
    grid.origin = grid.origin - stride.value_or(0) * axis.variable;
  };
  addLevel(image.axes[1], image.axes[1].variable);
  for (size_t axis = at.size() - 1; axis > 0; --axis) {
    const Grid::Slide &slide =
        grid.slides.emplace_back(slideOf(conv, axis - 1));
    addLevel(image.axes[axis + 1], at[axis] * slide.step + slide.low);
  }
  addLevel(image.axes[0], at[0]);
  return canCopy(grid, load.dtype) ? std::optional(grid) : std::nullopt;
}

std::optional<Supply> findSupply(const Frame &frame, bool ofRows) {
  const Node &factor = ofRows ? *frame.rowFactor : *frame.columnFactor;
  const Axis &free = ofRows ? frame.row : frame.column;
  if (!frame.image)
    return findPlanes(
        factor, {free, frame.depth},
        [&](const Node &load) {
          return findGridOfParts(load, free, frame.depth);
        },
        true);
  const Image &image = *frame.image;
  const Axis &channel = image.axes[1];
  auto conv = cast<ConvOp>(frame.anchors[0]->op());
  if (!canCopyWindows(conv))
    return std::nullopt;
  auto asMatrix = [&](const Node &load) {
    return findGrid(load.expr.substitute(frame.depth.variable,
                                         channel.variable * image.tap.extent +
                                             image.tap.variable),
                    load.dtype, free, channel);
  };
  std::optional<Supply> plain = findPlanes(factor, {free, channel}, asMatrix);
  if (plain || ofRows != image.givesRows)
    return plain;
  return findPlanes(*image.node, {free, channel}, [&](const Node &load) {
    return findWindows(load, image, conv, free);
  });
}

} // namespace kiln
