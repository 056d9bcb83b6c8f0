// Writes files and tables into the folder given, and beside each NAME what Spark reads from it, as NAME.expected.

import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericFileWriterFactory;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.encryption.EncryptedFiles;
import org.apache.iceberg.expressions.Literal;
import org.apache.iceberg.spark.Spark3Util;
import org.apache.iceberg.types.Types;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

static final String SAMPLE = """
    CREATE TEMP VIEW nested AS SELECT id, array('eu', 'us', 'a b/c=%', NULL)[id % 4] AS region,
      int(id % 7) AS n, id % 4 = 0 AS flag, CAST(id / 8 AS DECIMAL(9, 2)) AS price, float(id / 4) AS ratio,
      date_add(DATE '2026-12-30', int(id % 3)) AS day, unhex(hex(id)) AS bytes,
      CASE id % 50 WHEN 0 THEN TIMESTAMP '9999-12-31 23:59:59.999999' WHEN 1 THEN NULL
        ELSE timestamp_micros(id * 1234567890123) END AS ts,
      TIMESTAMP_NTZ '2027-03-14 02:30:00' AS clock,
      if(id % 5 = 0, NULL, slice(array('tea', NULL, '007'), 1, int(id % 4))) AS items,
      if(id % 6 = 0, NULL, map('a', id)) AS counts,
      if(id % 9 = 0, NULL, named_struct('town', string(id), 'stops', array(named_struct('x', int(id))))) AS place
    FROM range(0, 300, 1, 1)
    """;

SparkSession spark;
Path root;

void main(String[] arguments) throws Exception {
    root = Path.of(arguments[0]);
    spark = SparkSession.builder().master("local[1]").enableHiveSupport()
        .config("spark.ui.enabled", false)
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.sql.shuffle.partitions", 1)
        .config("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS")
        .config("spark.databricks.delta.snapshotPartitions", 1)
        .config("spark.sql.extensions", "io.delta.sql.DeltaSparkSessionExtension,"
            + "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions")
        .config("spark.sql.catalog.spark_catalog", "org.apache.spark.sql.delta.catalog.DeltaCatalog")
        .config("spark.sql.catalog.lake", "org.apache.iceberg.spark.SparkCatalog")
        .config("spark.sql.catalog.lake.type", "hadoop")
        .config("spark.sql.catalog.lake.cache-enabled", false)
        .config("spark.sql.iceberg.vectorization.enabled", false) // It fails on Java 25.
        .config("spark.sql.catalog.lake.warehouse", root.toString())
        .getOrCreate();
    spark.sql(SAMPLE);
    spark.sql("CREATE TEMP VIEW flat AS SELECT * EXCEPT (items, counts, place) FROM nested");
    text();
    files();
    hive();
    delta();
    iceberg();
    spark.stop();
}

void text() throws IOException {
    var settings = spark.sparkContext().hadoopConfiguration();
    var lines = IntStream.range(0, 40_000).mapToObj(row -> row + "\1shop " + row % 7 + "\n").toList();
    var folder = Files.createDirectories(root.resolve("text"));
    Files.writeString(folder.resolve("rows.txt"), String.join("", lines));
    // One write that is larger than the codec's buffer makes a block of several chunks.
    var writes = Map.of("empty", List.<String>of(), "lines", lines, "whole", List.of(String.join("", lines)));
    for (var name : List.of("deflate", "snappy", "lz4", "gzip", "bzip2")) {
        var codec = new CompressionCodecFactory(settings).getCodecByName(name);
        for (var each : writes.entrySet()) {
            var file = folder.resolve(each.getKey() + codec.getDefaultExtension());
            try (var stream = codec.createOutputStream(Files.newOutputStream(file))) {
                for (var piece : each.getValue()) stream.write(piece.getBytes());
            }
        }
    }
}

void files() {
    var rows = spark.table("nested");
    for (var name : """
            orc-none orc-zlib orc-snappy orc-zstd orc-lz4 orc-lzo
            avro-uncompressed avro-deflate avro-snappy avro-bzip2 avro-xz avro-zstandard""".split("\\s")) {
        var words = name.split("-");
        rows.write().format(words[0]).option("compression", words[1]).save(path("files/" + name));
        expect("files/" + name, spark.read().format(words[0]).load(path("files/" + name)));
    }
    rows.write().partitionBy("region").orc(path("files/orc-partitioned"));
    expect("files/orc-partitioned", spark.read().orc(path("files/orc-partitioned")));

    TimeZone.setDefault(TimeZone.getTimeZone("America/New_York"));
    spark.sql("SELECT TIMESTAMP '2026-07-01 10:00:00' AS near, TIMESTAMP '9999-12-31' AS far")
        .write().orc(path("files/new-york"));
    TimeZone.setDefault(TimeZone.getTimeZone("UTC"));
}

void hive() {
    spark.conf().set("spark.sql.hive.convertMetastoreOrc", false);
    for (var kind : List.of("orc", "avro", "rcfile", "sequencefile")) {
        hive(kind, "STORED AS " + kind, "* EXCEPT (clock)");
    }
    hive("text", "ROW FORMAT DELIMITED FIELDS TERMINATED BY '\\001' ESCAPED BY '\\\\'",
        "id, region, array('a\\001b', 'C:\\\\N', '\\\\N', '\"x')[id % 4] AS note, array('tea', string(n)) AS items");
}

void hive(String name, String storage, String columns) {
    spark.sql("CREATE TABLE hive_%s %s LOCATION '%s' AS SELECT %s FROM nested"
        .formatted(name, storage, path("hive/" + name), columns));
    expect("hive/" + name, spark.table("hive_" + name));
}

void delta() {
    table("delta/overwritten", """
        CREATE TABLE $t USING delta AS SELECT * FROM nested;
        INSERT OVERWRITE $t SELECT * FROM nested WHERE id >= 100""");
    table("delta/vectors", """
        CREATE TABLE $t USING delta PARTITIONED BY (region) TBLPROPERTIES (delta.enableDeletionVectors = true,
          delta.checkpointPolicy = 'v2', delta.checkpointInterval = 2) AS SELECT * FROM flat;
        DELETE FROM $t WHERE n = 3;
        UPDATE $t SET price = 0 WHERE n = 4;
        DELETE FROM $t WHERE id % 11 = 0""");
    table("delta/cloned", "CREATE TABLE $t SHALLOW CLONE %s; DELETE FROM $t WHERE n = 5 AND region = 'eu'"
        .formatted(identifier("delta/vectors")));
    run("delta/variant", "CREATE TABLE $t USING delta AS SELECT parse_json('{}') AS note");
    for (var mode : List.of("name", "id")) {
        table("delta/" + mode + "s", """
            CREATE TABLE $t USING delta PARTITIONED BY (region) TBLPROPERTIES (delta.columnMapping.mode = '%s')
              AS SELECT * FROM nested;
            ALTER TABLE $t RENAME COLUMN region TO area;
            ALTER TABLE $t RENAME COLUMN place.town TO city;
            ALTER TABLE $t DROP COLUMN n;
            ALTER TABLE $t ADD COLUMN n STRING;
            INSERT INTO $t (id, area, n) VALUES (300, 'eu', 'new')""".formatted(mode));
    }
    table("delta/widened", """
        CREATE TABLE $t USING delta TBLPROPERTIES (delta.enableTypeWidening = true, delta.checkpointInterval = 3)
          AS SELECT * FROM nested;
        ALTER TABLE $t ALTER COLUMN n TYPE BIGINT;
        ALTER TABLE $t ALTER COLUMN ratio TYPE DOUBLE;
        ALTER TABLE $t ALTER COLUMN price TYPE DECIMAL(20, 4);
        ALTER TABLE $t ALTER COLUMN day TYPE TIMESTAMP_NTZ;
        ALTER TABLE $t ALTER COLUMN place.stops.element.x TYPE BIGINT;
        INSERT INTO $t (id, region, flag, n, ratio) VALUES (300, 'eu', true, 5000000000, 0.1)""");
    table("delta/typed_partitions", """
        CREATE TABLE $t USING delta PARTITIONED BY (flag, day, price, ts, clock) AS SELECT * FROM flat WHERE id < 4""");
}

void iceberg() throws Exception {
    table("iceberg/overwritten", """
        CREATE TABLE $t USING iceberg TBLPROPERTIES ('format-version' = 1) AS SELECT * FROM flat;
        INSERT OVERWRITE $t SELECT * FROM flat WHERE id >= 100""");
    for (var each : Map.of("positions", 2, "vectors", 3).entrySet()) {
        table("iceberg/" + each.getKey(), """
            CREATE TABLE $t USING iceberg PARTITIONED BY (region) TBLPROPERTIES ('format-version' = %d,
              write.delete.mode = 'merge-on-read', write.update.mode = 'merge-on-read') AS SELECT * FROM flat;
            DELETE FROM $t WHERE n = 3;
            UPDATE $t SET price = 0 WHERE n = 4""".formatted(each.getValue()));
    }
    for (var kind : List.of("parquet", "orc", "avro")) {
        table("iceberg/evolved_" + kind, """
            CREATE TABLE $t USING iceberg PARTITIONED BY (region) TBLPROPERTIES (write.format.default = '%s',
              write.delete.mode = 'merge-on-read') AS SELECT * FROM nested;
            ALTER TABLE $t ADD PARTITION FIELD bucket(2, id);
            ALTER TABLE $t RENAME COLUMN price TO cost;
            ALTER TABLE $t RENAME COLUMN place.town TO city;
            ALTER TABLE $t ALTER COLUMN n TYPE BIGINT;
            ALTER TABLE $t DROP COLUMN bytes;
            ALTER TABLE $t ADD COLUMN bytes STRING;
            INSERT INTO $t (id, region, flag, n, bytes) VALUES (300, 'eu', true, 5000000000, 'new');
            DELETE FROM $t WHERE n = 3""".formatted(kind));
    }
    table("iceberg/typed_partitions", """
        CREATE TABLE $t USING iceberg PARTITIONED BY (flag, day, price, ts, bytes, hours(clock), truncate(1, region))
          AS SELECT * FROM flat WHERE id < 4""");

    table("iceberg/dropped_partition", """
        CREATE TABLE $t USING iceberg PARTITIONED BY (region) TBLPROPERTIES ('format-version' = 1)
          AS SELECT * FROM flat;
        ALTER TABLE $t DROP PARTITION FIELD region;
        INSERT INTO $t SELECT * FROM flat WHERE id < 4""");
    table("iceberg/odd_names", """
        CREATE TABLE $t USING iceberg PARTITIONED BY (`a b`) TBLPROPERTIES (write.format.default = 'avro',
          'write.metadata.compression-codec' = 'gzip', 'write.object-storage.enabled' = true)
          AS SELECT id, n AS `x.y`, region AS `a b`, map(n, place) AS places FROM nested""");
    run("iceberg/variant", """
        CREATE TABLE $t USING iceberg TBLPROPERTIES ('format-version' = 3) AS SELECT parse_json('{}') AS note""");

    run("iceberg/defaults", "CREATE TABLE $t USING iceberg TBLPROPERTIES ('format-version' = 3) AS SELECT 1 AS id");
    load("iceberg/defaults").updateSchema().addColumn("n", Types.IntegerType.get(), Literal.of(7)).commit();
    table("iceberg/defaults", "INSERT INTO $t VALUES (2, NULL)");

    spark.table("flat").write().partitionBy("region").parquet(path("iceberg/imported/data"));
    table("iceberg/imported", """
        CREATE TABLE $t USING iceberg PARTITIONED BY (region) AS SELECT * FROM flat LIMIT 0;
        CALL lake.system.add_files('$t', '`parquet`.`%s`');
        ALTER TABLE $t RENAME COLUMN price TO cost""".formatted(path("iceberg/imported/data")));

    run("iceberg/rolled_back", "CREATE TABLE $t USING iceberg AS SELECT * FROM flat");
    var first = load("iceberg/rolled_back").currentSnapshot().snapshotId();
    table("iceberg/rolled_back",
        "DELETE FROM $t WHERE n = 3; CALL lake.system.rollback_to_snapshot('$t', " + first + ")");

    run("iceberg/equality", "CREATE TABLE $t USING iceberg AS SELECT * FROM flat");
    deleteEqual("iceberg/equality", new Object[][] {{"eu", 1}, {null, 2}, {"us", null}});
    table("iceberg/equality", "INSERT INTO $t SELECT * FROM flat WHERE id < 50; ALTER TABLE $t RENAME COLUMN n TO m");
}

/** Spark reads equality deletes but writes none, so this calls Iceberg's own writer, as Flink does. */
void deleteEqual(String name, Object[][] regionsAndNumbers) throws Exception {
    var table = load(name);
    var key = table.schema().select("region", "n");
    var file = EncryptedFiles.plainAsEncryptedOutput(table.io().newOutputFile(path(name + "/data/equality.parquet")));
    var writer = new GenericFileWriterFactory.Builder(table).equalityDeleteRowSchema(key)
        .equalityFieldIds(key.columns().stream().mapToInt(field -> field.fieldId()).toArray())
        .build().newEqualityDeleteWriter(file, table.spec(), null);
    try (writer) {
        for (var values : regionsAndNumbers) {
            var record = GenericRecord.create(key);
            record.setField("region", values[0]);
            record.setField("n", values[1]);
            writer.write(record);
        }
    }
    table.newRowDelta().addDeletes(writer.toDeleteFile()).commit();
}

Table load(String name) throws Exception {
    return Spark3Util.loadIcebergTable(spark, identifier(name));
}

void table(String name, String statements) {
    run(name, statements);
    expect(name, spark.table(identifier(name)));
}

/** $t stands for the table. */
void run(String name, String statements) {
    for (var statement : statements.split(";")) spark.sql(statement.replace("$t", identifier(name)));
}

String identifier(String name) {
    return name.startsWith("delta/") ? "delta.`" + path(name) + "`" : "lake." + name.replace('/', '.');
}

void expect(String name, Dataset<Row> rows) {
    rows.write().parquet(path(name + ".expected"));
}

String path(String name) {
    return root.resolve(name).toString();
}
