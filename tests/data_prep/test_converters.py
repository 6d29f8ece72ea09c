"""Each script, run on a few made-up rows in its data set's layout, gives tables that read as they should."""

import runpy
from pathlib import Path

import pandas as pd
import pytest

from hetprof.tables import read_tables
from tests.tables.helpers import labels, sessions

SCRIPTS = Path(__file__).parents[2] / "data_prep"


@pytest.fixture
def convert(tmp_path, monkeypatch):
    def run(script, files, encoding="utf-8"):
        for name, text in files.items():
            (tmp_path / name).write_text(text, encoding)
        monkeypatch.setattr("sys.argv", [script, str(tmp_path), str(tmp_path / "out")])
        runpy.run_path(str(SCRIPTS / script), run_name="__main__")
        return read_tables(**{path.stem: path for path in (tmp_path / "out").iterdir() if "-" not in path.stem})

    return run


def test_jd(convert):
    files = {
        "user": "user_id,gender,age_range\n5,1,26~30\n",
        "user_click": "user_id,item_id,datetime,dt\n5,11,2018-03-01 08:00:00,2018-03-01\n",
        "user_order": "user_id,item_id,count,datetime,dt\n5,11,2,2018-03-01 08:05:00,2018-03-01\n",
        "item_info": "item_id,cid1,cid2,cid3,cid1_name,cid2_name,cid3_name,brand_code,price,item_name,seg_name\n"
        "11,1,2,3,食品,茶,绿茶,44.0,9.5,龙井绿茶,龙井 绿茶\n",
    }
    tables = convert("jd.py", files)
    assert sessions(tables.log) == {"5": [("2018-03-01T08:00:00", None, ["11", "11"])]}
    assert tables.log.event_types == ["click", "order"]
    assert list(tables.log.items.to_pylist()[0].values()) == ["11", "龙井 绿茶", "44", "1", "2", "3", 9.5]
    assert labels(tables.labels) == {"gender": {"5": "1"}, "age": {"5": "26~30"}}


def test_calendar_gnn(convert):
    files = {
        "users_info.csv": "uid\tgender\tage\tincome\nu1\tF\t30\t0\nu2\tM\t41\t7\n",
        "items_info.csv": "vid\ttopic\nv1\tsport\nv2\tnews\n",
        "locations_info.csv": "lid\tcountry\nl1\tNA\n",
        "user2sessions.csv": "u1\ts1,l1\ts2,l1\nu2\ts3,l1\n",
        "session2items.csv": "s1\tv2,02-03T10:00:00.5\tv1,02-03T12:00:00.0\n"
        "s2\tv1,01-01T09:00:00\ns3\tv2,06-30T23:59:59\n",
    }
    tables = convert("calendar_gnn.py", files)
    assert sessions(tables.log)["u1"] == [
        ("2018-01-01T09:00:00", "l1", ["v1"]),
        ("2018-02-03T10:00:00", "l1", ["v2", "v1"]),
    ]
    assert labels(tables.labels)["income"] == {"u2": "7"}
    assert tables.log.locations.to_pylist() == [{"location_id": "l1", "country": "NA"}]


def test_movielens_1m(convert):
    files = {
        "ratings.dat": "1::9::4::1000000000\n",
        "users.dat": "1::F::1::10::01234\n",
        "movies.dat": "9::Été: a Film, The (1999)::Comedy|Drama\n",
    }
    tables = convert("movielens_1m.py", files, "latin-1")
    assert (sessions(tables.log), tables.log.event_weight) == ({"1": [("2001-09-09T01:46:40", None, ["9"])]}, [4])
    assert tables.log.items.to_pylist() == [
        {"item_id": "9", "title": "Été: a Film, The (1999)", "genre": "Comedy|Drama"}
    ]
    assert tables.labels.loc["1"].to_dict() == {"gender": "F", "age": "Under 18", "occupation": "10"}


def test_movielens_100k(convert):
    files = {
        "u.data": "1\t9\t4\t1000000000\n",
        "u.user": "1|33|M|none|01234\n",
        "u.item": '9|"Été" (1999)|01-Jan-1999||url|0|1|1\n',
        "u.genre": "unknown|0\nAction|1\nDrama|2\n\n",
    }
    tables = convert("movielens_100k.py", files, "latin-1")
    assert sessions(tables.log) == {"1": [("2001-09-09T01:46:40", None, ["9"])]}
    assert tables.log.items.to_pylist() == [{"item_id": "9", "title": '"Été" (1999)', "genre": "Action|Drama"}]
    assert tables.labels.loc["1"].to_dict() == {"age": "33", "gender": "M", "occupation": "none"}


def test_open_ecommerce(convert):
    files = {
        "amazon-purchases.csv": "Order Date,Purchase Price Per Unit,Quantity,Shipping Address State,Title,"
        'ASIN/ISBN (Product Code),Category,Survey ResponseID\n2020-05-01,3.5,1,OH,"Soap, mild",0012,SOAP,R_1\n',
        "survey.csv": "Survey ResponseID,Q-demos-age,Q-demos-income,Q-demos-gender,Q-demos-state\n"
        "R_1,25 - 34 years,Prefer not to say,Female,Ohio\nR_2,65 and older,Low,Male,Ohio\n",
    }
    tables = convert("open_ecommerce.py", files)
    assert sessions(tables.log) == {"R_1": [("2020-05-01T00:00:00", "OH", ["0012"])]}
    assert tables.log.items.to_pylist() == [{"item_id": "0012", "title": "Soap, mild", "category": "SOAP"}]
    assert tables.labels.loc["R_1"].dropna().to_dict() == {"gender": "Female", "age": "25 - 34 years"}


def test_ta_feng(convert):
    header = "TRANSACTION_DT,CUSTOMER_ID,AGE_GROUP,PIN_CODE,PRODUCT_SUBCLASS,PRODUCT_ID,AMOUNT,ASSET,SALES_PRICE\n"
    rows = "12/1/2000,0042,30-34,115,100,0099,1,5,6\n1/2/2001,0042,30-34,115,100,0099,1,5,6\n"
    tables = convert("ta_feng.py", {"ta_feng_all_months_merged.csv": header + rows}, "utf-8-sig")
    assert [time for time, *_ in sessions(tables.log)["0042"]] == ["2000-12-01T00:00:00", "2001-01-02T00:00:00"]
    assert tables.log.items.to_pylist() == [{"item_id": "0099", "category": "100"}]
    assert labels(tables.labels) == {"age": {"0042": "30-34"}}


def test_pakdd15(convert, capsys):
    visits = "u2,2014-12-01 10:00:00,2014-12-01 10:09:00,A1/B1/C1/D1/;A1/B2/C2/D2/\n"
    visits += "u1,2014-12-02 11:00:00,2014-12-02 11:00:01,A1/B1/C1/D1/\n"
    tables = convert("pakdd15.py", {"trainingData.csv": visits, "trainingLabels.csv": "male\nfemale\n"})
    assert sessions(tables.log)["u2"] == [("2014-12-01T10:00:00", None, ["D2", "D1"])]  # a tie, by hash
    assert list(tables.log.items.to_pylist()[1].values()) == ["D2", "A1", "B2", "C2"]
    assert labels(tables.labels) == {"gender": {"u1": "female", "u2": "male"}}
    assert capsys.readouterr().out.startswith("hetprof prepare --events ")
    with pytest.raises(SystemExit, match="2"):
        convert("pakdd15.py", {"trainingLabels.csv": "male\n"})
    assert "1 for 2 visits" in capsys.readouterr().err


def test_a_missing_file_is_named(convert, capsys):
    with pytest.raises(SystemExit, match="2"):
        convert("movielens_1m.py", {})
    assert "users.dat" in capsys.readouterr().err


def test_mibici(convert, tmp_path, capsys):
    header = "Viaje_Id,Usuario_Id,Genero,Año_de_nacimiento,Inicio_del_viaje,Fin_del_viaje,Origen_Id,Destino_Id\n"
    stations = "id,name,obcn,location,latitude,longitude,status\n2,Héroes,G-1,CENTRO,20.6,-103.3,IN_SERVICE\n"
    (tmp_path / "nomenclatura_2016_07.csv").write_text(stations, "latin-1")
    files = {
        "2015_12.csv": header + "1,9,M,1900.0,2015-12-01 08:00:00,2015-12-01 08:05:00,2,2\n",
        "2016_04.csv": header + "2,7,F,1990.0,2016-04-02 09:00:00,2016-04-02 09:07:30,2,2\n"
        "3,8,M,1970.0,2016-04-03 09:00:00,2016-04-03 09:10:00,2,2\n",
        "2016_07.csv": header + "4,7,F,1990.0,2016-07-02 09:00:00,2016-07-02 09:05:00,2,2\n",
    }
    tables = convert("mibici.py", files)
    assert sessions(tables.log)["7"] == [("2016-04-02T09:00:00", "2", ["2"])]
    expected = {"gender": {"7": "female", "8": "male"}, "age": {"7": "25-29", "8": "40+"}}
    assert labels(tables.labels) == expected | {"churn": {"7": "stayed", "8": "left"}}
    assert tables.log.items["title"].to_pylist() == ["Héroes"]
    assert pd.read_parquet(tmp_path / "out" / "events.parquet").duration_min.tolist() == [5, 7.5, 10]
    assert capsys.readouterr().out.endswith("--event-feature=duration_min\n")


def test_online_retail(convert, tmp_path):
    rows = """InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,Country
1,85A,RED MUG,6,2011-01-05 08:26:00,2.5,17.0,UK
C2,85A,RED MUG,-2,2011-01-06 09:00:00,2.5,18.0,UK
3,85A,RED MUG,1,2011-02-01 10:00:00,2.5,,UK
4,85A,RED MUG,200,2011-12-01 10:00:00,2.5,17.0,UK
"""
    tables = convert("online_retail.py", {"Online Retail.csv": rows})
    assert labels(tables.labels) == {"churn": {"17": "no", "18": "yes"}, "spend": {"17": "400 to 1000"}}
    amounts = [pd.read_parquet(tmp_path / "out" / f"{name}.parquet").amount for name in ("events", "later-events")]
    assert [own.tolist() for own in amounts] == [[15, -5], [500]]
