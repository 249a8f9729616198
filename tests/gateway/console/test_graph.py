import random
from itertools import combinations

import pytest

from crewline.gateway.console.graph import MAX_NODES, Node, lay_out


@pytest.mark.parametrize("seed", range(20))
def test_steps_stand_right_of_their_needs_and_never_overlap(seed):
    chance = random.Random(seed)
    nodes = [Node(f"s{n}", [f"s{x}" for x in range(n) if chance.random() < 0.15], "") for n in range(30)]
    chance.shuffle(nodes)

    graph = lay_out(nodes)

    placed = {node.id: node for node in graph.nodes}
    assert len(placed) == 30
    for node in graph.nodes:
        assert all(placed[need].x + graph.node_width < node.x for need in node.needs)
        assert (
            0 <= node.x <= graph.width - graph.node_width and 0 <= node.y <= graph.height - graph.node_height
        )
    assert all(a.x != b.x or abs(a.y - b.y) > graph.node_height for a, b in combinations(graph.nodes, 2))


def test_a_need_that_follows_from_others_has_no_edge():
    nodes = [Node(f"s{n}", [f"s{x}" for x in range(n)], "") for n in range(MAX_NODES)]

    assert len(lay_out(nodes).edges) == MAX_NODES - 1
    assert lay_out([*nodes, Node("more", [], "")]).nodes == ()
