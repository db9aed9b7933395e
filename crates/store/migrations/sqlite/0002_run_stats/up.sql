-- An encoded `Stats`. It is null while the run is changing, and until a run of an older Retake is first counted.
ALTER TABLE runs ADD COLUMN stats BLOB;
