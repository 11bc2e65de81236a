-- Settings go with the functions that need them, since a pooler hands a session's to other clients.
-- Every query goes by an index, and a plan made while a table was small must not say otherwise.
alter function mendloop.apply rename to apply_commits;
alter function mendloop.claim rename to claim_run;
alter function mendloop.claim_due rename to claim_due_runs;
do $$
declare
    name text;
begin
    foreach name in array array['apply_commits', 'claim_run', 'claim_due_runs', 'put_chunk'] loop
        execute format('alter function mendloop.%I set plan_cache_mode = force_generic_plan
            set enable_seqscan = off set enable_bitmapscan = off set jit = off', name);
    end loop;
end $$;

-- Each write passes its claimant through this, so a worker that was running when the store was
-- upgraded changes nothing. It also sees that the commit is on disk, whatever the server's default.
create function mendloop.admitted(claimant bigint, known integer) returns bigint language plpgsql as $$
declare
    newest integer := (select max(version) from mendloop.migrations);
begin
    if newest > known then
        raise 'the store has format %, and this mendloop reads up to format %; upgrade mendloop', newest, known;
    end if;
    if current_setting('synchronous_commit') = 'off' then
        perform set_config('synchronous_commit', 'on', true);
    end if;
    return claimant;
end $$;

-- Workers of format 1 do not ask. They call these, and are told the same.
create function mendloop.apply(
    bigint[], bigint, text[], text[], text[], smallint[], bigint[], bytea[], bytea[], bytea[], bytea[]
) returns integer[] language sql as 'select array[mendloop.admitted(null, 1)::integer]';
create function mendloop.claim(text, bigint, bytea, out granted bigint, out orphaned boolean, out held_by text)
language sql as 'select mendloop.admitted(null, 1), false, null::text';
create function mendloop.claim_due(bigint, bigint, bigint, bytea, boolean) returns setof mendloop.runs
language sql as 'select mendloop.admitted(null, 1); select * from mendloop.runs limit 0';
