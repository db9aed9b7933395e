-- What a search looks through, apart from `runs` so that it reads little, and in the order of a list.
CREATE TABLE run_texts (
    run_create_time INTEGER NOT NULL,
    run_id TEXT NOT NULL UNIQUE REFERENCES runs ON DELETE CASCADE,
    -- In lower case. SQL cannot read a summary, so it is empty until the store has filled it in.
    text TEXT NOT NULL,
    PRIMARY KEY (run_create_time, run_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX run_texts_to_fill_in ON run_texts (run_id) WHERE length(text) = 0;
INSERT INTO run_texts (run_create_time, run_id, text) SELECT create_time, id, '' FROM runs;
