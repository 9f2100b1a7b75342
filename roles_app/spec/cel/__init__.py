"""CEL in which a value of another type, or in another letter case, never counts as "no".

Standard CEL says that `"true" == true` and `"Prod" == "prod"` are false, so a rule that denies
would let both through, and it cannot bound the work of one evaluation. So cel-expr-python parses
and type-checks each condition (library.py) and computes its arithmetic, conversions, times and
regular expressions. The logic, comparisons and macros run here (evaluator.py, values.py), on the
library's own syntax tree (tree.py).
"""
