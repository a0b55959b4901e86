// The normal form, and the ring operations on it.
#include "kiln/Index/Expr.h"

#include "Arithmetic.h"
#include "Polynomial.h"

#include "llvm/Support/DJB.h"

#include <bit>
#include <numeric>

namespace kiln {

using AtomRef = std::shared_ptr<const Atom>;

struct Expr::Sum {
  SmallVector<Term, 4> terms;
  int64_t min = 0, max = 0;
  size_t hash = 0;
};

static std::strong_ordering compareAtoms(const AtomRef &a, const AtomRef &b) {
  return a == b ? std::strong_ordering::equal : *a <=> *b;
}

static std::strong_ordering compareFactors(const Term &a, const Term &b) {
  return std::lexicographical_compare_three_way(
      a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end(),
      compareAtoms);
}

static std::pair<int64_t, int64_t> rangeOf(const Term &term) {
  std::pair range{term.coefficient, term.coefficient};
  for (const AtomRef &factor : term.factors)
    range = std::minmax({saturatingMul(range.first, factor->min),
                         saturatingMul(range.first, factor->max),
                         saturatingMul(range.second, factor->min),
                         saturatingMul(range.second, factor->max)});
  return range;
}

Expr::Expr(int64_t constant) : offset(saturate(constant)) {}

Expr::Expr(AtomRef atom) : Expr({Term{1, {std::move(atom)}}}, 0) {}

Expr::Expr(SmallVector<Term, 4> terms, int64_t constant) : Expr(constant) {
  // Terms are costly to move and to compare, and mostly come in a few runs.
  SmallVector<Term *, 16> order;
  for (Term &term : terms)
    if (term.factors.empty())
      offset = saturatingAdd(offset, term.coefficient);
    else if (term.coefficient != 0)
      order.push_back(&term);
  auto isBefore = [](const Term *a, const Term *b) {
    return std::is_lt(compareFactors(*a, *b));
  };
  for (auto *next = std::ranges::is_sorted_until(order, isBefore);
       next != order.end(); ++next)
    std::rotate(std::upper_bound(order.begin(), next, *next, isBefore), next,
                next + 1);
  Sum merged;
  merged.terms.reserve(order.size());
  for (Term &term : llvm::make_pointee_range(order)) {
    if (!merged.terms.empty() &&
        std::is_eq(compareFactors(merged.terms.back(), term))) {
      int64_t &coefficient = merged.terms.back().coefficient;
      coefficient = saturatingAdd(coefficient, term.coefficient);
    } else {
      merged.terms.push_back(std::move(term));
    }
  }
  llvm::erase_if(merged.terms, [](Term &term) { return !term.coefficient; });
  if (merged.terms.empty())
    return;
  for (const Term &term : merged.terms) {
    auto [low, high] = rangeOf(term);
    merged.min = saturatingAdd(merged.min, low);
    merged.max = saturatingAdd(merged.max, high);
    for (const AtomRef &atom : term.factors)
      for (uint64_t word : std::initializer_list<uint64_t>{
               static_cast<uint64_t>(term.coefficient), atom->kind,
               llvm::djbHash(atom->name),
               static_cast<uint64_t>(atom->lhs.offset),
               atom->lhs.sum ? atom->lhs.sum->hash : 0,
               static_cast<uint64_t>(atom->rhs.offset)})
        merged.hash = (std::rotl(merged.hash, 23) ^ word) * 0x9e3779b97f4a7c15;
  }
  sum = std::make_shared<const Sum>(std::move(merged));
}

Expr Expr::dim(StringRef name, int64_t min, int64_t max) {
  if (min == max)
    return min;
  return Expr(std::make_shared<const Atom>(
      Atom{Atom::Dim, name.str(), 0, 0, saturate(min), saturate(max)}));
}

Expr Expr::index(StringRef name, const Expr &extent) {
  if (extent.max() <= 1)
    return 0;
  return Expr(std::make_shared<const Atom>(
      Atom{Atom::Index, name.str(), extent, 0, 0, extent.max() - 1}));
}

ArrayRef<Term> Expr::terms() const {
  return sum ? ArrayRef<Term>(sum->terms) : ArrayRef<Term>();
}

const Atom *Expr::asAtom() const {
  if (offset != 0 || terms().size() != 1)
    return nullptr;
  const Term &term = terms().front();
  if (term.coefficient != 1 || term.factors.size() != 1)
    return nullptr;
  return term.factors.front().get();
}

int64_t Expr::min() const {
  return sum ? saturatingAdd(sum->min, offset) : offset;
}

int64_t Expr::max() const {
  return sum ? saturatingAdd(sum->max, offset) : offset;
}

int64_t Expr::divisor() const {
  int64_t result = std::abs(offset);
  for (const Term &term : terms())
    result = std::gcd(result, term.coefficient);
  return result;
}

void Expr::forEachVariable(function_ref<void(const Expr &)> visit) const {
  for (const Term &term : terms())
    for (const AtomRef &atom : term.factors) {
      if (atom->isVariable()) {
        visit(Expr(atom));
        continue;
      }
      atom->lhs.forEachVariable(visit);
      atom->rhs.forEachVariable(visit);
    }
}

static bool atomUses(const Atom &atom, const Expr &variable) {
  if (atom.isVariable())
    return &atom == variable.asAtom() || atom == *variable.asAtom();
  return atom.lhs.uses(variable) || atom.rhs.uses(variable);
}

bool Expr::uses(const Expr &variable) const {
  if (variable.isConstant())
    return false;
  for (const Term &term : terms())
    for (const AtomRef &atom : term.factors)
      if (atomUses(*atom, variable))
        return true;
  return false;
}

std::optional<Expr> Expr::strideOf(const Expr &variable) const {
  if (variable.isConstant())
    return 0;
  SmallVector<Term, 4> stride;
  for (const Term &term : terms()) {
    Term rest{term.coefficient, {}};
    int occurrences = 0;
    for (const AtomRef &atom : term.factors) {
      if (!atomUses(*atom, variable))
        rest.factors.push_back(atom);
      else if (!atom->isVariable() || ++occurrences > 1)
        return std::nullopt;
    }
    if (occurrences)
      stride.push_back(std::move(rest));
  }
  return Expr(std::move(stride), 0);
}

Expr Expr::substitute(
    function_ref<std::optional<Expr>(const Expr &)> replace) const {
  if (isConstant())
    return *this;
  SmallVector<Term, 4> result;
  for (const Term &term : terms()) {
    Expr value = term.coefficient;
    for (const AtomRef &atom : term.factors) {
      std::optional<Expr> factor;
      if (atom->isVariable()) {
        factor = replace(asAtom() ? *this : Expr(atom));
      } else {
        Expr lhs = atom->lhs.substitute(replace);
        Expr rhs = atom->rhs.substitute(replace);
        if (lhs != atom->lhs || rhs != atom->rhs)
          factor = apply(atom->kind, lhs, rhs);
      }
      if (asAtom())
        return factor.value_or(*this);
      value = value * (factor ? *factor : Expr(atom));
    }
    llvm::append_range(result, value.terms());
    result.push_back({value.constant(), {}});
  }
  return rejoinRemainders(Expr(std::move(result), offset));
}

Expr Expr::substitute(const Expr &variable, const Expr &value) const {
  if (!uses(variable))
    return *this;
  return substitute([&](const Expr &found) {
    return found == variable ? std::optional(value) : std::nullopt;
  });
}

std::strong_ordering Expr::operator<=>(const Expr &other) const {
  if (auto order = offset <=> other.offset;
      std::is_neq(order) || sum == other.sum)
    return order;
  return std::lexicographical_compare_three_way(
      terms().begin(), terms().end(), other.terms().begin(),
      other.terms().end(), [](const Term &a, const Term &b) {
        auto order = a.coefficient <=> b.coefficient;
        return std::is_neq(order) ? order : compareFactors(a, b);
      });
}

bool Expr::operator==(const Expr &other) const {
  if (sum && other.sum && sum->hash != other.sum->hash)
    return false;
  return std::is_eq(*this <=> other);
}

llvm::hash_code hash_value(const Expr &expr) {
  return llvm::hash_combine(expr.offset, expr.sum ? expr.sum->hash : 0);
}

Expr operator+(const Expr &a, const Expr &b) {
  Expr sum = with(a, b);
  return a.isConstant() || b.isConstant() ? sum : rejoinRemainders(sum);
}

Expr operator-(const Expr &a, const Expr &b) { return a + b * -1; }

Expr operator*(const Expr &a, const Expr &b) {
  int64_t constant = saturatingMul(a.constant(), b.constant());
  if (a.isConstant() && b.isConstant())
    return constant;
  if (a == 1 || b == 1)
    return a == 1 ? b : a;
  SmallVector<Term, 4> terms;
  for (const Term &x : b.terms())
    terms.push_back({saturatingMul(x.coefficient, a.constant()), x.factors});
  for (const Term &x : a.terms()) {
    terms.push_back({saturatingMul(x.coefficient, b.constant()), x.factors});
    for (const Term &y : b.terms()) {
      Term both{saturatingMul(x.coefficient, y.coefficient), {}};
      std::ranges::merge(x.factors, y.factors, std::back_inserter(both.factors),
                         [](const AtomRef &p, const AtomRef &q) {
                           return std::is_lt(compareAtoms(p, q));
                         });
      terms.push_back(std::move(both));
    }
  }
  return {std::move(terms), constant};
}

Expr product(ArrayRef<Expr> extents) {
  return std::ranges::fold_left(extents, Expr(1), std::multiplies());
}

Expr linearize(ArrayRef<Expr> index, ArrayRef<Expr> shape) {
  Expr position = 0;
  for (auto [i, extent] : llvm::zip_equal(index, shape))
    position = position * extent + i;
  return position;
}

Index delinearize(const Expr &position, ArrayRef<Expr> shape) {
  Index index(shape.size(), 0);
  if (llvm::is_contained(shape, 0))
    return index;
  // Leading axes of extent one stay at zero, and the first other axis takes
  // all that is left, so that it needs no remainder.
  size_t first = 0;
  while (first + 1 < shape.size() && shape[first] == 1)
    ++first;
  Expr stride = 1;
  for (size_t axis = shape.size(); axis-- > first;) {
    index[axis] = floorDiv(position, stride);
    if (axis > first)
      index[axis] = mod(index[axis], shape[axis]);
    stride = stride * shape[axis];
  }
  return index;
}

} // namespace kiln
