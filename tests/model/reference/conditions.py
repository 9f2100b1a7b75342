"""Conditions are true, false or UNKNOWN. See "Conditions" in docs/reference/spec.md."""

import json
import operator

UNKNOWN = None
ORDER = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


class Condition(str):
    """CEL text that keeps the tree that it was written from, so the model needs no parser."""

    @classmethod
    def of(cls, tree, prefix=""):
        condition = cls(write(tree, prefix))
        condition.tree = tree
        return condition


def write(tree, prefix):
    match tree:
        case ("&&" | "||" as op, left, right):
            return f"({write(left, prefix)}) {op} ({write(right, prefix)})"
        case ("!", inner):
            return f"!({write(inner, prefix)})"
        case ("has", name):
            return f"has({prefix}{name})"
        case ("contains" | "startsWith" as method, name, text):
            return f"{prefix}{name}.{method}({json.dumps(text)})"
        case ("size" | "sum" as function, name, op, number):
            return f"{function}({prefix}{name}) {op} {number}"
        case (op, name, literal):
            return f"{prefix}{name} {op} {json.dumps(literal)}"


def holds(condition, values):
    """A condition that is left out, or is `always`, holds."""
    return True if condition in (None, "always") else evaluate(condition.tree, values)


def evaluate(tree, values):
    match tree:
        case ("||", *parts):
            return either(evaluate(part, values) for part in parts)
        case ("&&", *parts):
            return both(evaluate(part, values) for part in parts)
        case ("!", inner):
            return negate(evaluate(inner, values))
        case ("has", name):
            return name in values
        case (_, name, *_) if name not in values:
            return UNKNOWN
        case ("size", name, order, number) if type(values[name]) in (str, list, dict):
            of_text = number >= 100 or name == "text"
            readings = values[name], unwrapped(values[name], of_text)
            if not of_text and type(text := values[name]) is str and not text.startswith("["):
                readings = text, [item for item in text.split(",") if item.strip()]
            answers = {ORDER[order](len(reading), number) for reading in readings}
            return answers.pop() if len(answers) == 1 else UNKNOWN
        case (op, name, *rest):
            return test(op, values[name], *rest)


def test(op, value, *rest):
    match op, *rest:
        case "==", literal:
            return equal(value, literal)
        case "!=", literal:
            return negate(equal(value, literal))
        case "in", literals:
            return either(equal(value, literal) for literal in literals)
        case "contains", text if type(value) is str:
            return exactly(operator.contains, value, text)
        case "startsWith", text if type(value) is str:
            return exactly(str.startswith, value, text)
        case "sum", order, number if type(value) is list and all(map(is_number, value)):
            return ORDER[order](sum(value), number)
        case order, number if order in ORDER and is_number(value):
            return ORDER[order](value, number)
    return UNKNOWN


def unwrapped(value, of_text):
    if type(value) is str:
        return json.loads(value) if value.startswith("[") else value
    [*items] = value.values() if type(value) is dict else value
    if len(items) == 1 and type(items[0]) in ((list, str) if of_text else (list,)):
        return unwrapped(items[0], of_text)
    return value


def equal(value, literal):
    if value is None or literal is None:
        return value is literal
    if type(value) is str and type(literal) is str:
        return exactly(operator.eq, value, literal)
    if type(value) is type(literal) or (is_number(value) and is_number(literal)):
        return value == literal
    return UNKNOWN


def exactly(compare, value, text):
    """Text that would match but for its letter case or outer spaces is UNKNOWN."""
    if compare(value, text):
        return True
    return UNKNOWN if compare(value.strip().lower(), text.strip().lower()) else False


def is_number(value):
    return type(value) in (int, float)


def negate(answer):
    return UNKNOWN if answer is UNKNOWN else not answer


def either(answers):
    answers = list(answers)
    return True if True in answers else UNKNOWN if UNKNOWN in answers else False


def both(answers):
    return negate(either(map(negate, answers)))
