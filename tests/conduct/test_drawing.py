from itertools import combinations, pairwise
from random import Random

from roles_app import spec
from roles_app.pages.workflows.drawing.diagrams import MOST_BOXES, Link, Node, draw
from roles_app.pages.workflows.drawing.layers import lay_out
from roles_app.pages.workflows.maps import org_chart, process_map
from tests.conduct.specs import OFFICE, sprawl


def random_graph(random, most):
    ids = [f"n{number}" for number in range(random.randint(1, most))]
    pairs = {(random.choice(ids), random.choice(ids)) for _ in range(random.randint(0, 2 * most))}
    return ids, sorted((a, b) for a, b in pairs if a != b)


def overlap(one, other):
    """Of two rectangles, each a pair of corners."""
    return all(
        min(a[axis] for a in one) < max(b[axis] for b in other) - 1e-6
        and min(b[axis] for b in other) < max(a[axis] for a in one) - 1e-6
        for axis in (0, 1)
    )


def test_in_any_graph_no_boxes_overlap_and_no_link_passes_through_one():
    random = Random(1)
    for _ in range(150):
        ids, links = random_graph(random, 12)
        sizes = {id: (random.randint(40, 200), random.randint(20, 90)) for id in ids}
        layout = lay_out(sizes, links, layer_gap=40)
        boxes = {
            id: ((x, y), (x + sizes[id][0], y + sizes[id][1]))
            for id, (x, y) in layout.corners.items()
        }
        assert not any(overlap(a, b) for a, b in combinations(boxes.values(), 2))
        assert all(overlap(box, ((0, 0), layout.size)) for box in boxes.values())
        assert list(layout.routes) == links
        for (source, target), route in layout.routes.items():
            assert not any(overlap(leg, box) for leg in pairwise(route) for box in boxes.values())
            for (x, y), ((left, top), (right, bottom)) in (
                (route[0], boxes[source]),
                (route[-1], boxes[target]),
            ):
                assert left < x < right
                assert y in (top, bottom)


def test_a_shuffled_tree_flows_down_without_a_crossing():
    random = Random(2)
    for _ in range(50):
        ids = [f"n{number}" for number in range(20)]
        links = [(random.choice(ids[:number]), ids[number]) for number in range(1, 20)]
        random.shuffle(ids)
        at = lay_out(dict.fromkeys(ids, (50, 20)), links, layer_gap=40).corners
        assert all(at[a][1] < at[b][1] for a, b in links)
        for (a, b), (c, d) in combinations(links, 2):
            assert at[a][1] != at[c][1] or (at[a][0] - at[c][0]) * (at[b][0] - at[d][0]) >= 0


def test_a_loop_starts_at_the_box_that_is_listed_first():
    links = [("first", "gate"), ("second", "gate"), ("gate", "first")]
    at = lay_out(dict.fromkeys(["first", "second", "gate"], (50, 20)), links, layer_gap=40).corners
    assert at["first"][1] == at["second"][1] < at["gate"][1]


def test_a_large_graph_is_cut_into_parts_that_show_each_box_once():
    random = Random(3)
    for _ in range(10):
        ids, links = random_graph(random, 120)
        drawings = draw([Node(id, "agent", "", id) for id in ids], [Link(*pair) for pair in links])
        shown = [box.node for each in drawings for box in each.boxes]
        assert sorted(node.id for node in shown if node.shape == "agent") == sorted(ids)
        assert max(len(each.boxes) for each in drawings) <= MOST_BOXES


def test_the_only_way_past_a_mandatory_gate_leads_through_it():
    [drawing] = process_map(spec.load(OFFICE.encode(), name="office").spec)
    downwards = [box.node for box in sorted(drawing.boxes, key=lambda box: box.y)]
    assert [node.shape for node in downwards] == ["agent", "gate", "agent", "person"]
    assert len(drawing.strokes) == 3


def test_an_orchestrator_of_hundreds_has_one_arrow():
    drawings = org_chart(spec.load(sprawl(200).encode(), name="sprawl").spec)
    assert sum(len(each.strokes) for each in drawings) == 1
    assert sum(len(each.boxes) for each in drawings) == 201
