-- Made from the journals, and made again whenever it is missing or its version differs.
CREATE TABLE runs (
    id TEXT PRIMARY KEY, created TEXT, kind TEXT, status TEXT, stopped_by TEXT, seconds REAL,
    passed INTEGER, failed INTEGER, infra_errors INTEGER, planned INTEGER, tokens INTEGER, usd REAL, stamp TEXT,
    failed_in TEXT, starts_afresh INTEGER, commit_id TEXT, branch TEXT, dirty INTEGER, pull_request INTEGER
);
CREATE TABLE cells (
    id INTEGER PRIMARY KEY, run TEXT, evaluation TEXT, cell TEXT, experiment TEXT, agent TEXT, model TEXT,
    environment TEXT, outcome TEXT, passed INTEGER, failed INTEGER, infra_errors INTEGER,
    executed INTEGER, mean_seconds REAL, fingerprint TEXT, inputs TEXT, work TEXT, body TEXT, mean_usd REAL
);
CREATE TABLE attempt_rows (
    cell_id INTEGER, number INTEGER, case_key TEXT, case_digest TEXT, n INTEGER, outcome TEXT, cause TEXT,
    seconds REAL, tokens INTEGER, usd REAL, tool_calls INTEGER, carried_from TEXT, regraded_from TEXT,
    observations TEXT, rerun_of TEXT, PRIMARY KEY (cell_id, number)
) WITHOUT ROWID;
CREATE TABLE failure_rows (cell_id INTEGER, number INTEGER, matcher TEXT, label TEXT, at TEXT, message TEXT);
CREATE TABLE score_rows (cell_id INTEGER, number INTEGER, name TEXT, value REAL);
CREATE TABLE mean_rows (
    cell_id INTEGER, name TEXT, mean REAL, low REAL, high REAL, n INTEGER, missing INTEGER, better TEXT
);
CREATE TABLE outline_rows (run TEXT PRIMARY KEY, untracked TEXT, modified TEXT, outline TEXT);
CREATE TABLE brief_rows (run TEXT PRIMARY KEY, brief BLOB, verdict BLOB);
CREATE TABLE remarks (run TEXT, key TEXT, rule TEXT, evaluation TEXT, text TEXT);

CREATE INDEX cells_by_run ON cells (run);
CREATE INDEX cells_by_evaluation ON cells (evaluation, run);
CREATE INDEX cells_by_body ON cells (body, work);
CREATE INDEX fresh_starts ON runs (id) WHERE starts_afresh;
CREATE INDEX failures_by_cell ON failure_rows (cell_id);
CREATE INDEX scores_by_cell ON score_rows (cell_id);
CREATE INDEX means_by_cell ON mean_rows (cell_id);
CREATE INDEX remarks_by_key ON remarks (key);
CREATE INDEX remarks_by_run ON remarks (run);

CREATE VIEW attempts AS
SELECT run || '/' || number AS id, run, evaluation, cell, experiment, agent, model, environment, case_key, n,
       a.outcome, cause, seconds, tokens, usd, tool_calls, carried_from, regraded_from, observations, fingerprint,
       rerun_of
FROM attempt_rows a JOIN cells ON cells.id = cell_id;

-- Each attempt that really ran, once: not its adopted or regraded copies.
CREATE VIEW samples AS
SELECT * FROM attempts
WHERE carried_from IS NULL AND regraded_from IS NULL AND outcome IN ('pass', 'fail', 'infra error');

-- A --failed run and a rerun give only failures a second try, which would skew the rate.
CREATE VIEW pass_rates AS
SELECT evaluation, cell, experiment, sum(outcome = 'pass') AS passed, sum(outcome = 'fail') AS failed,
       sum(outcome = 'infra error') AS infra_errors,
       round(1.0 * sum(outcome = 'pass') / sum(outcome != 'infra error'), 3) AS pass_rate
FROM samples WHERE rerun_of IS NULL AND run NOT IN (SELECT id FROM runs WHERE failed_in IS NOT NULL)
GROUP BY evaluation, cell, experiment;

CREATE VIEW flaky AS
SELECT run, evaluation, cell, experiment, case_key, sum(outcome = 'pass') AS passed, sum(outcome = 'fail') AS failed
FROM samples GROUP BY run, evaluation, cell, experiment, case_key HAVING passed AND failed;

CREATE VIEW costs AS
SELECT agent, model, count(*) AS attempts, sum(tokens) AS tokens,
       CASE WHEN NOT sum(tokens > 0 AND usd IS NULL) THEN sum(usd) END AS usd, round(avg(seconds), 1) AS mean_seconds
FROM samples GROUP BY agent, model;

-- Every counted attempt has a row for each score of its cell. The value is NULL where it is missing or not finite.
CREATE VIEW scores AS
SELECT run || '/' || number AS attempt, run, evaluation, cell, experiment, case_key, n, a.outcome, name, value,
       carried_from, regraded_from
FROM score_rows JOIN attempt_rows a USING (cell_id, number) JOIN cells ON cells.id = cell_id;

CREATE VIEW score_means AS
SELECT run, evaluation, cell, experiment, name, mean, low, high, n, missing, better
FROM mean_rows JOIN cells ON cells.id = cell_id;

CREATE VIEW failures AS
SELECT run || '/' || number AS attempt, run, evaluation, cell, matcher, label, at, message
FROM failure_rows JOIN cells ON cells.id = cell_id;
