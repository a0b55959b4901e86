// An order is a binary tree over the operands. The search:
//
//  1. Builds trees greedily, each time joining the neighbours that shrink the
//     most. Every tree but the first does so with random noise in the scores.
//  2. Improves the cheapest trees: cuts out the top of a subtree, which leaves
//     a few tensors to be joined, and finds their best order by dynamic
//     programming over subsets. For a small network that cut is the whole tree.
#include "ContractionOrder.h"

#include <bit>
#include <map>
#include <queue>
#include <random>
#include <set>

namespace kiln {
namespace {

/// A label that a tensor still has, and how many operands within it had it.
struct Leg {
  int label, count;
};
using Legs = SmallVector<Leg, 8>;

struct Node {
  /// Sorted by label.
  Legs legs;
  double size = 1;
  /// The multiplications and additions of this step alone.
  double cost = 0;
  int left = -1, right = -1;
  /// Whether the cut below this node is known to be in its best order.
  bool settled = false;
};

/// A step multiplies once for each term, and adds as often if it sums.
double costOf(double resultSize, double summed) {
  return resultSize * summed * (summed > 1.5 ? 2 : 1);
}

class Tree {
public:
  explicit Tree(const Network &network)
      : extents(network.extents), uses(extents.size()),
        inResult(extents.size()) {
    for (int label : network.result)
      inResult[label] = true;
    for (Labels labels : network.operands) {
      llvm::sort(labels);
      Node &leaf = nodes.emplace_back();
      for (int label : labels) {
        leaf.legs.push_back({label, 1});
        leaf.size *= extents[label];
        ++uses[label];
      }
    }
  }

  /// Joins all the leaves, first the pair with the least `score`.
  void growGreedily(function_ref<double(double result, double inputs)> score);
  /// Reorders cuts of `width` tensors until none improves.
  void improve(size_t width);

  double cost() const {
    double total = 0;
    for (const Node &node : nodes)
      total += node.cost;
    return total;
  }

  std::vector<std::pair<int, int>> steps() const {
    std::vector<std::pair<int, int>> steps;
    appendSteps(root(), steps);
    return steps;
  }

private:
  int root() const { return static_cast<int>(nodes.size()) - 1; }
  bool isSummed(Leg leg) const {
    return !inResult[leg.label] && leg.count == uses[leg.label];
  }
  Node join(int left, int right) const;
  bool reorder(int top, size_t width);
  std::vector<unsigned> findBestSplits(ArrayRef<int> tensors,
                                       double &cost) const;

  int appendSteps(int id, std::vector<std::pair<int, int>> &steps) const {
    if (nodes[id].left < 0)
      return id;
    int left = appendSteps(nodes[id].left, steps);
    int right = appendSteps(nodes[id].right, steps);
    steps.emplace_back(std::minmax(left, right));
    return root() / 2 + static_cast<int>(steps.size());
  }

  ArrayRef<double> extents;
  /// For each label, the number of operands that have it.
  std::vector<int> uses;
  std::vector<bool> inResult;
  /// The operands come first and the root last.
  std::vector<Node> nodes;
};

} // namespace

Node Tree::join(int left, int right) const {
  Node joined{.left = left, .right = right};
  ArrayRef<Leg> a = nodes[left].legs, b = nodes[right].legs;
  double summed = 1;
  while (!a.empty() || !b.empty()) {
    if (a.empty() || (!b.empty() && b.front().label < a.front().label))
      std::swap(a, b);
    Leg leg = a.consume_front();
    if (!b.empty() && b.front().label == leg.label)
      leg.count += b.consume_front().count;
    if (isSummed(leg)) {
      summed *= extents[leg.label];
    } else {
      joined.legs.push_back(leg);
      joined.size *= extents[leg.label];
    }
  }
  joined.cost = costOf(joined.size, summed);
  return joined;
}

void Tree::growGreedily(function_ref<double(double, double)> score) {
  using Candidate = std::tuple<double, int, int>;
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> queue;
  std::vector<SmallVector<int, 4>> holders(extents.size());
  std::vector<bool> used(2 * nodes.size());
  auto offer = [&](int id) {
    SmallVector<int> neighbours;
    for (Leg leg : nodes[id].legs) {
      if (inResult[leg.label])
        continue;
      llvm::erase_if(holders[leg.label],
                     [&](int other) { return used[other]; });
      llvm::append_range(neighbours, holders[leg.label]);
      holders[leg.label].push_back(id);
    }
    llvm::sort(neighbours);
    neighbours.erase(llvm::unique(neighbours), neighbours.end());
    for (int other : neighbours) {
      double key =
          score(join(other, id).size, nodes[other].size + nodes[id].size);
      queue.emplace(std::isnan(key) ? INFINITY : key, other, id);
    }
  };
  for (int id = 0; id <= root(); ++id)
    offer(id);
  while (!queue.empty()) {
    auto [key, left, right] = queue.top();
    queue.pop();
    if (used[left] || used[right])
      continue;
    used[left] = used[right] = true;
    nodes.push_back(join(left, right));
    offer(root());
  }

  // What is left shares no summed label; the smallest are multiplied first.
  std::set<std::pair<double, int>> rest;
  for (int id = 0; id <= root(); ++id)
    if (!used[id])
      rest.emplace(nodes[id].size, id);
  while (rest.size() > 1) {
    int left = rest.extract(rest.begin()).value().second;
    int right = rest.extract(rest.begin()).value().second;
    nodes.push_back(join(left, right));
    rest.emplace(nodes.back().size, root());
  }
}

/// For each subset of `tensors`, as a bit mask, the part of it that goes to the
/// left in its cheapest order. `cost` is set to that of the whole set.
std::vector<unsigned> Tree::findBestSplits(ArrayRef<int> tensors,
                                           double &cost) const {
  struct Reach {
    unsigned holders;
    int count;
  };
  std::map<int, Reach> reaches;
  for (auto [bit, id] : llvm::enumerate(tensors))
    for (Leg leg : nodes[id].legs) {
      reaches[leg.label].holders |= 1U << bit;
      reaches[leg.label].count += leg.count;
    }
  // The extents that a subset's result keeps, and those summed on the way.
  unsigned all = (1U << tensors.size()) - 1;
  std::vector<double> size(all + 1, 1), summed(all + 1, 1), least(all + 1, 0);
  for (auto [label, reach] : reaches) {
    bool summedHere = isSummed({label, reach.count});
    for (unsigned set = 1; set <= all; ++set)
      if (set & reach.holders)
        (summedHere && !(reach.holders & ~set) ? summed : size)[set] *=
            extents[label];
  }
  std::vector<unsigned> splits(all + 1);
  for (unsigned set = 1; set <= all; ++set) {
    unsigned others = set - std::bit_floor(set);
    for (unsigned left = others; left; left = (left - 1) & others) {
      unsigned right = set - left;
      double total =
          least[left] + least[right] +
          costOf(size[set], summed[set] / (summed[left] * summed[right]));
      if (!splits[set] || total < least[set]) {
        least[set] = total;
        splits[set] = left;
      }
    }
  }
  cost = least[all];
  return splits;
}

bool Tree::reorder(int top, size_t width) {
  SmallVector<int> tensors{top}, inner;
  double before = 0;
  bool settled = true;
  while (tensors.size() < width) {
    int *dearest = llvm::max_element(
        tensors, [&](int a, int b) { return nodes[a].cost < nodes[b].cost; });
    const Node &node = nodes[*dearest];
    if (node.left < 0)
      break;
    before += node.cost;
    settled &= node.settled;
    inner.push_back(std::exchange(*dearest, node.left));
    tensors.push_back(node.right);
  }
  if (settled)
    return false;
  nodes[top].settled = true;
  double after = 0;
  std::vector<unsigned> splits = findBestSplits(tensors, after);
  // The margin keeps rounding from passing for an improvement.
  if (!(after < before * (1 - 1e-12)))
    return false;
  // The new steps take the places of the old, the last of them that of `top`.
  auto rebuild = [&](this auto &self, unsigned set) -> int {
    if (std::has_single_bit(set))
      return tensors[std::countr_zero(set)];
    int left = self(splits[set]);
    int right = self(set - splits[set]);
    nodes[inner.back()] = join(left, right);
    return inner.pop_back_val();
  };
  rebuild(splits.size() - 1);
  return true;
}

void Tree::improve(size_t width) {
  constexpr int mostSweeps = 16;
  bool improved = true;
  for (int sweep = 0; sweep < mostSweeps && improved; ++sweep) {
    improved = false;
    for (int id = root(); id > root() / 2; --id)
      improved |= reorder(id, width);
  }
}

std::vector<std::pair<int, int>> findContractionOrder(const Network &network) {
  constexpr size_t mostForExact = 10, cutWidth = 8, finalists = 4;
  size_t count = network.operands.size();
  Tree best(network);
  best.growGreedily(std::minus<>());
  best.improve(count <= mostForExact ? count : cutWidth);
  if (count <= mostForExact)
    return best.steps();

  // The standard fixes this generator's output, but not the distributions'.
  std::mt19937 random(count);
  auto uniform = [&] { return static_cast<double>(random()) * 0x1p-32; };
  std::multimap<double, Tree> trials;
  size_t trialCount = std::min<size_t>(64, 4'000'000 / (count * count));
  for (size_t trial = 0; trial < trialCount; ++trial) {
    double weight = 0.25 + 4 * uniform(), noise = uniform();
    Tree tree(network);
    tree.growGreedily([&](double result, double inputs) {
      return (result - weight * inputs) * (1 + noise * uniform());
    });
    double cost = tree.cost();
    trials.emplace(cost, std::move(tree));
    if (trials.size() > finalists)
      trials.erase(std::prev(trials.end()));
  }
  for (auto &[cost, tree] : trials) {
    tree.improve(cutWidth);
    if (tree.cost() < best.cost())
      best = std::move(tree);
  }
  return best.steps();
}

} // namespace kiln
