"""`make test-spark` runs these on a local cluster with two workers."""

import os
import sys

import pandas as pd
import pytest
from pyspark.sql import SparkSession

import hetprof
import hetprof.spark
from tests.samples import rich_data, rich_tables


@pytest.fixture(scope="module")
def spark():
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    builder = SparkSession.builder.master("local-cluster[2,1,1024]").config("spark.ui.enabled", "false")
    with builder.config("spark.sql.session.timeZone", "Asia/Tokyo").getOrCreate() as session:
        yield session


def as_spark(spark, events, folder):
    """Spark reads the times as instants in its session's zone."""
    events.to_csv(folder / "events.csv", index=False)
    return spark.read.csv(str(folder / "events.csv"), header=True, inferSchema=True).repartition(3)


@pytest.mark.parametrize(("model", "options"), [("auto", {}), ("hgat", {"as_of": "2024-05-01", "min_confidence": 0.6})])
def test_the_executors_give_the_answers_of_predict(spark, model, options, tmp_path):
    profiler = hetprof.Profiler(model, epochs=2, test_size=0.2).fit(rich_data())
    profiler.save(tmp_path / "run")
    events = rich_tables(seed=1)["events"]
    events = events.assign(
        user_id=events.user_id.str[1:].astype("int32"), timestamp=events.timestamp + pd.Timedelta("9D")
    )
    scores = hetprof.spark.predict(as_spark(spark, events, tmp_path), tmp_path / "run", partitions=4, **options)
    assert scores.rdd.getNumPartitions() == 4
    assert spark.sparkContext.defaultParallelism == 2
    expected = profiler.predict(events, **options).sort_values("user_id", ignore_index=True)
    answered = scores.toPandas().sort_values("user_id", ignore_index=True).astype(expected.dtypes)
    pd.testing.assert_frame_equal(answered, expected, atol=1e-5)


def test_a_missing_column_is_one_error_on_the_driver(spark, tmp_path):
    profiler = hetprof.Profiler("majority", test_size=0.2).fit(rich_data())
    with pytest.raises(hetprof.InputError, match="no column 'user_id'"):
        hetprof.spark.predict(as_spark(spark, rich_tables()["events"].drop(columns="user_id"), tmp_path), profiler)
