-- A process that may hold claims, for as long as it renews its lease.
create table mendloop.holders (
    id bigint primary key,
    name text not null,
    lease interval not null,
    renewed timestamptz not null
);

-- Nobody could renew while the database was down, so a restart gives each lease its full length.
create view mendloop.live_holders as
    select * from mendloop.holders
    where greatest(renewed, pg_postmaster_start_time()) + lease > clock_timestamp();

-- A run's claim and timer. The epoch outlives each holder, so that a stale one is fenced off.
create table mendloop.runs (
    id text collate "C" primary key,
    epoch bigint not null default 0,
    holder bigint,
    request bytea,
    inherited boolean not null default false,
    due bigint
) with (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.02);
create index on mendloop.runs (due, id) where due is not null;

create table mendloop.journal (
    run text collate "C",
    position bigint,
    commit_id bytea not null,
    entry bytea not null,
    primary key (run, position)
);

-- An index entry is limited in size, so a long key is cut in `key` and whole in `long_key`.
create table mendloop.rows (
    tab smallint,
    key bytea,
    long_key bytea,
    hash bytea not null,
    value bytea not null,
    primary key (tab, key)
);

create table mendloop.counters (
    key bytea primary key,
    long_key bytea,
    value bigint not null
);

-- Commits that left no journal entry to know them by. Their ids start with their time.
create table mendloop.applied (id bytea primary key);

create table mendloop.artifacts (
    hash text collate "C" primary key,
    size bigint not null,
    put bigint not null,
    whole boolean not null default false
);

create table mendloop.chunks (
    hash text collate "C" references mendloop.artifacts on delete cascade,
    number integer,
    bytes bytea not null,
    primary key (hash, number)
);

-- Applies commits in order, each wholly or not at all. They come as one list of operations: for
-- each commit a `begin`, its preconditions, and its writes. The answer has a number for each
-- commit: 0 if it stands, or else which of its preconditions failed, from 1.
--
-- `locks` names all that they read or write, in one order for every caller, so nothing deadlocks.
-- Null stands for too many to name, and locks the whole store.
create function mendloop.apply(
    locks bigint[], claimant bigint, news text[],
    kinds text[], runs text[], tabs smallint[], numbers bigint[],
    keys bytea[], long_keys bytea[], hashes bytea[], payloads bytea[]
) returns integer[] language plpgsql as $$
declare
    op record;
    live bigint[];
    answers integer[] := '{}';
    current_id bytea;
    checked integer;
    settled boolean;
begin
    if locks is null then
        perform pg_advisory_xact_lock(1835363940, 1);
    else
        perform pg_advisory_xact_lock_shared(1835363940, 1);
        perform pg_advisory_xact_lock(name) from unnest(locks) name;
    end if;
    live := array(select id from mendloop.live_holders);

    for op in
        select * from unnest(kinds, runs, tabs, numbers, keys, long_keys, hashes, payloads)
            as op(kind, run, tab, number, key, long_key, hash, payload)
    loop
        if op.kind = 'begin' then
            answers := answers || 0;
            current_id := op.key;
            checked := 0;
            if op.run is null then
                perform from mendloop.applied where id = current_id;
            else
                perform from mendloop.journal
                where run = op.run and position = op.number and commit_id = current_id;
            end if;
            settled := found;

        elsif settled then
            continue;

        elsif starts_with(op.kind, 'if ') then
            case op.kind
            when 'if sequence' then
                perform where op.number = coalesce((
                    select position + 1 from mendloop.journal
                    where run = op.run order by position desc limit 1), 0);
            when 'if claim' then
                -- The row's lock keeps the claim from passing on before this commit is visible.
                perform from mendloop.runs
                where id = op.run and epoch = op.number and holder = any(live) for no key update;
            when 'if absent' then
                perform where not exists (select from mendloop.rows where tab = op.tab and key = op.key);
            when 'if unchanged' then
                perform from mendloop.rows where tab = op.tab and key = op.key and hash = op.hash;
            when 'if below' then
                perform where op.number > coalesce((select value from mendloop.counters where key = op.key), 0);
            end case;
            checked := checked + 1;
            if not found then
                answers[cardinality(answers)] := checked;
                settled := true;
            end if;

        else
            case op.kind
            when 'append' then
                insert into mendloop.journal values (op.run, op.number, current_id, op.payload)
                on conflict (run, position) do update set commit_id = current_id, entry = op.payload;
            when 'put' then
                insert into mendloop.rows values (op.tab, op.key, op.long_key, op.hash, op.payload)
                on conflict (tab, key) do update set hash = op.hash, value = op.payload;
            when 'delete' then
                delete from mendloop.rows where tab = op.tab and key = op.key;
            when 'timer' then
                insert into mendloop.runs (id, due) values (op.run, op.number)
                on conflict (id) do update set due = op.number;
            when 'release' then
                update mendloop.runs set holder = null, request = null where id = op.run;
            when 'claim' then
                insert into mendloop.runs as r (id, epoch, holder) values (op.run, 1, claimant)
                on conflict (id) do update
                set epoch = r.epoch + 1, inherited = r.holder is not null, holder = claimant
                where r.holder is null or r.holder <> all(live);
            when 'add' then
                insert into mendloop.counters as c values (op.key, op.long_key, op.number)
                on conflict (key) do update set value =
                    greatest(least(c.value::numeric + op.number, 9223372036854775807), -9223372036854775808);
            when 'clear' then
                delete from mendloop.counters where key = op.key;
            when 'forget' then
                delete from mendloop.journal where run = op.run;
                delete from mendloop.runs where id = op.run;
            when 'remember' then
                insert into mendloop.applied values (current_id) on conflict do nothing;
            end case;
        end if;
    end loop;

    perform pg_notify('mendloop', payload) from unnest(news) payload;
    return answers;
end $$;

-- Claims a run, or names its live holder. `asked` tells a request sent again from a new one.
create function mendloop.claim(
    wanted text, claimant bigint, asked bytea,
    out granted bigint, out orphaned boolean, out held_by text
) language plpgsql as $$
declare
    run mendloop.runs;
begin
    insert into mendloop.runs (id) values (wanted) on conflict do nothing;
    select * into run from mendloop.runs where id = wanted for no key update;
    if run.request is distinct from asked then
        select name into held_by from mendloop.live_holders where id = run.holder;
        if found then
            return;
        end if;
        insert into mendloop.runs as r (id, epoch, holder, request) values (wanted, 1, claimant, asked)
        on conflict (id) do update
        set epoch = r.epoch + 1, inherited = r.holder is not null, holder = claimant, request = asked
        returning * into run;
    end if;
    granted := run.epoch;
    orphaned := run.inherited;
end $$;

-- Claims the runs that have been due longest. Callers pass over each other's rows, and never wait.
create function mendloop.claim_due(until bigint, most bigint, claimant bigint, asked bytea, resent boolean)
returns setof mendloop.runs language plpgsql as $$
declare
    run mendloop.runs;
begin
    if resent then
        return query select * from mendloop.runs where due is not null and request = asked;
        if found then
            return;
        end if;
    end if;
    for run in
        select * from mendloop.runs
        where due <= until and (holder is null or holder <> all(array(select id from mendloop.live_holders)))
        order by due, id limit most for no key update skip locked
    loop
        -- Its row may have just been claimed by a holder too new for the query above to see.
        return query update mendloop.runs
        set epoch = epoch + 1, inherited = holder is not null, holder = claimant, request = asked
        where id = run.id and not exists (select from mendloop.live_holders h where h.id = run.holder)
        returning *;
    end loop;
end $$;

-- Stores one piece of an artifact, and says whether the artifact is now whole.
create function mendloop.put_chunk(
    name text, length bigint, at bigint, piece integer, pieces integer, content bytea
) returns boolean language plpgsql as $$
declare
    done boolean;
begin
    insert into mendloop.artifacts as a values (name, length, at)
    on conflict (hash) do update set put = greatest(a.put, at) returning whole into done;
    if done then
        return true;
    end if;
    insert into mendloop.chunks values (name, piece, content) on conflict do nothing;
    update mendloop.artifacts set whole = true
    where hash = name and piece + 1 = pieces
        and pieces = (select count(*) from mendloop.chunks where hash = name);
    return found;
end $$;
