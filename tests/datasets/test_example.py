from hetprof.datasets.example import example
from hetprof.tables import read_tables


def test_the_example_is_read_whole_in_local_time():
    tables = read_tables(**example())
    assert (len(tables.log.user_ids), len(tables.log.event_item), tables.rejected) == (2469, 1_469_307, [])
    assert tables.labels.count().to_dict() == {"age": 801, "income": 801, "marital": 664, "kids": 801}
    assert tables.schema.attribute_kinds == {"category": "category", "brand": "category"}
    assert str(tables.log.session_time.min()) == "2017-01-01T06:53:26"  # 11:53:26 UTC in the package
