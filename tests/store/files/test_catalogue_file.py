import pytest

from transrec.core.catalogue import ItemChange
from transrec.core.errors import InvalidInput
from transrec.store.files.catalogue_file import read_ids


def test_each_column_gets_the_type_that_all_its_cells_have(load, store):
    report = load(
        ";SKU;title;genres;price;year;zip;sale;size\n"
        "0;a;Shirt | Blue;Action|Comedy;1.234,5;1990,0;01234;TRUE;38\n"
        "1;b;1984;Drama;n/a;;99999;false;40\n"
        "2;c;;;;;;;XL\n"
        ";Total;;;1.234,5;;;;\n",
        kind="items",
    )
    assert store.items.get("a").attributes == {
        "title": "Shirt | Blue",
        "genres": ["Action", "Comedy"],
        "price": 1234.5,
        "year": 1990,
        "zip": "01234",
        "sale": True,
        "size": "38",
    }
    assert store.items.get("b").attributes == {
        "title": "1984",
        "genres": ["Drama"],
        "zip": "99999",
        "sale": False,
        "size": "40",
    }
    assert (report.added, report.skipped["no item"]) == (3, 1)
    assert report.notes == ["size is text, not a number, as line 4 holds 'XL'."]


@pytest.mark.parametrize(
    "content",
    [
        '7::"Up" (1995)::Drama\n',
        'item_id:token\ttitle:token\tgenres:token_seq\n7\t"Up" (1995)\tDrama\n',
        'Products\n\nid,title,genres:list\n7.0,"""Up"" (1995)",Drama\n',
    ],
)
def test_catalogues_of_movielens_recbole_and_spreadsheets(load, store, content):
    load(content, "movies.dat", "items")
    assert store.items.get("7").attributes == {"title": '"Up" (1995)', "genres": ["Drama"]}


def test_json_keeps_its_own_types_flat_or_nested(load, store):
    load('{"id": 1, "zip": "12", "tags": "a|b"}\n{"id": "2", "attributes": {"age": 3}}\n', "users.jsonl", "users")
    assert [store.users.get(user).attributes for user in "12"] == [{"zip": "12", "tags": "a|b"}, {"age": 3}]


def test_a_nightly_sync_retires_and_restores_and_keeps_hides(load, store):
    def eligible():
        return [item.item_id for item in store.items.changed(0)[0] if item.eligible]

    load("item,price\na,1\nb,2\nc,3\n", kind="items")
    store.items.patch([ItemChange(item_id="a", hidden=True)])

    report = load("item,price\na,1\nb,4\nd,5\nd,6\n,7\n", kind="items", sync=True)
    assert (report.added, report.updated, report.present, report.retired, report.skipped.total()) == (1, 1, 1, 1, 2)
    assert (eligible(), store.items.get("d").attributes) == (["b", "d"], {"price": 6})

    load("item\na\nc\n", kind="items", sync=True)
    assert eligible() == ["c"]
    with pytest.raises(InvalidInput, match="retire them all"):
        load("item\n", kind="items", sync=True)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "item,price\na,1\nb,#REF!\n", "line 3, column 'price'"),
        ("a.csv", 'item,price\na,1\nb,"1,500"\n', "line 3, column 'price'.*--decimal"),
        ("a.csv", "item,hidden\na,maybe\n", "line 2, column 'hidden'"),
        ("a.csv", "item,x,x\na,1,2\n", "two columns are named 'x'"),
        ("a.csv", b"item,caf\xe9\na,1\n", "column 2.*--encoding"),
        ("a.jsonl", '{"item": 1}\n{"item": 2, "size": {"eu": 1}}', "line 2, column 'size'"),
    ],
)
def test_a_fault_is_placed(load, name, content, message):
    with pytest.raises(InvalidInput, match=message):
        load(content, name, "items")


def test_ids_alone_can_be_read(tmp_path):
    (tmp_path / "ids.csv").write_text("Customer\n007\n\nb\n007\n")
    assert read_ids(tmp_path / "ids.csv", "user") == ["007", "b"]
