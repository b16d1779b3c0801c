"""Makes the changes of release 0.3.0, which moves the state of runs and audits into one table of jobs."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_FROM_RUN = ("state", "stop_reason", "cancel_requested", "started_at", "heartbeat_at", "finished_at")
_JOBS_OF_RUNS = f"""
INSERT INTO job (id, kind, created_at, {", ".join(_FROM_RUN)}, unsettled_usd,
    cap_usd, spent_usd, unpriced_calls)
SELECT id, 'run', created_at, {", ".join(_FROM_RUN)}, unsettled_usd, json_extract(spec_json, '$.budget'),
    (SELECT total(cost_usd) FROM usage WHERE run_id = run.id),
    (SELECT total(unpriced_calls) FROM usage WHERE run_id = run.id)
FROM run
"""
_JOBS_OF_AUDITS = """
INSERT INTO job (id, kind, created_at, state, stop_reason, cancel_requested, cap_usd, title, spent_usd)
SELECT id, 'audit', created_at, replace(state, 'stopped', 'paused'), json_extract(document, '$.stop_reason'),
    cancel_requested, json_extract(document, '$.settings.budget'),
    (SELECT coalesce(group_concat(json_extract(value, '$.name'), ', '), '')
     FROM json_each(document, '$.systems')),
    (SELECT total(json_extract(value, '$.cost_usd')) FROM json_each(document, '$.systems'))
FROM audit
"""


def upgrade() -> None:
    _gather_jobs()
    _keep_listings()
    _extend_passes()
    _add_context_curve()
    _count_list_tokens()
    _keep_opinions()
    _link_repeats()
    _keep_zep_scope()


def _gather_jobs() -> None:
    op.create_table(
        "job",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("title", sa.String(), nullable=False, server_default=""),
        sa.Column("resume_key", sa.String(), nullable=True),
        sa.Column("files", sa.JSON(), nullable=False, server_default="[]"),
        sa.Column("findings", sa.JSON(), nullable=False, server_default="{}"),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("stop_reason", sa.String(), nullable=True),
        sa.Column("cancel_requested", sa.Boolean(), nullable=False),
        sa.Column("task", sa.String(), nullable=False, server_default=""),
        sa.Column("done", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("total", sa.Integer(), nullable=True),
        sa.Column("cap_usd", sa.Float(), nullable=True),
        sa.Column("spent_usd", sa.Float(), nullable=False),
        sa.Column("unsettled_usd", sa.Float(), nullable=False, server_default="0"),
        sa.Column("unpriced_calls", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("created_at", sa.Float(), nullable=False),
        sa.Column("started_at", sa.Float(), nullable=True),
        sa.Column("heartbeat_at", sa.Float(), nullable=True),
        sa.Column("finished_at", sa.Float(), nullable=True),
    )
    op.execute(_JOBS_OF_RUNS)
    op.execute(_JOBS_OF_AUDITS)
    moved = {"run": (*_FROM_RUN, "unsettled_usd"), "audit": ("state", "task", "cancel_requested")}
    for table, columns in moved.items():
        with op.batch_alter_table(table) as batch:
            for column in columns:
                batch.drop_column(column)


def _extend_passes() -> None:
    op.add_column("judging_pass", sa.Column("judge_check", sa.JSON(), nullable=True))
    op.add_column("judging_pass", sa.Column("extra", sa.Boolean(), nullable=False, server_default="0"))
    for name in ("check_key", "stop_reason", "discarded"):
        op.add_column("judging_pass", sa.Column(name, sa.String(), nullable=True))


def _keep_zep_scope() -> None:
    """Zep's default scope has changed, so a stored run must name the one that it had in order to resume."""
    connection = op.get_bind()
    for run_id, *stored in connection.exec_driver_sql("SELECT id, spec_json, plan_json FROM run").all():
        spec, plan = map(json.loads, stored)
        for entry, system in zip(spec["adapters"], plan["systems"], strict=False):
            if entry["adapter"] == "zep" and "scope" not in entry["options"]:
                entry["options"]["scope"] = system["options"].get("scope", "mixed")
                entry["label"] = system["name"]  # A twin's name would otherwise gain the option.
                update = "UPDATE run SET spec_json = ? WHERE id = ?"
                connection.exec_driver_sql(update, (json.dumps(spec), run_id))


def _link_repeats() -> None:
    """Only its name and its having no cache said that a run was a repeat."""
    op.execute("""
        UPDATE run SET plan_json = json_set(plan_json, '$.repeat_of', json_object(
            'id', substr(name, 11), 'source', substr(name, 11),
            'sha256', json_extract(plan_json, '$.dataset.sha256')))
        WHERE name GLOB 'Repeat of ?*' AND NOT json_extract(spec_json, '$.cache')
    """)


def _count_list_tokens() -> None:
    op.add_column("usage", sa.Column("list_tokens", sa.Integer(), nullable=True))
    op.execute("UPDATE usage SET list_tokens = input_tokens + output_tokens WHERE cached_calls = 0")


def _keep_opinions() -> None:
    op.create_table(
        "opinion",
        sa.Column("run_id", sa.String(), sa.ForeignKey("run.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("system", sa.String(), primary_key=True),
        sa.Column("repeat", sa.Integer(), primary_key=True),
        *(sa.Column(name, sa.String(), primary_key=True) for name in ("case_id", "kind", "subject")),
        *(
            sa.Column(name, sa.String(), nullable=False)
            for name in ("model", "request_key", "finding", "reason")
        ),
        sa.Column("quotes", sa.JSON(), nullable=False),
    )


def _add_context_curve() -> None:
    for name in ("found_at_tokens", "fillable_tokens"):
        op.add_column("result", sa.Column(name, sa.Integer(), nullable=True))


def _keep_listings() -> None:
    def run_key() -> sa.Column[str]:
        return sa.Column("run_id", sa.String(), sa.ForeignKey("run.id", ondelete="CASCADE"), primary_key=True)

    op.create_table(
        "conversation",
        run_key(),
        sa.Column("case_id", sa.String(), primary_key=True),
        sa.Column("turns", sa.Integer(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=True),
    )
    counts = ("memories", "tokens", "history_tokens", "unsupported", "duplicate")
    op.create_table(
        "listing",
        run_key(),
        sa.Column("system", sa.String(), primary_key=True),
        sa.Column("case_id", sa.String(), primary_key=True),
        sa.Column("repeat", sa.Integer(), primary_key=True),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in counts),
        sa.Column("verbatim", sa.Boolean(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=True),
    )
