from membench.reports.render.charts.colours import translucent
from membench.reports.render.charts.labels import Point, point_labels


def test_a_number_with_no_room_beside_its_dot_on_a_phone_moves_and_is_tied_to_it():
    points = [Point(str(n), "#0072b2", 0.4 + 0.07 * n, 0.5, 0.1, 0.9) for n in range(5)]
    inner = point_labels(points, [], narrow=True)[1:-1]
    assert all(label["ay"] and label["arrowcolor"] == translucent("#0072b2", 0.8) for label in inner)
