"""What all adapters share, against a real Remit and a bank that pays as often as it is asked."""

import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from types import MappingProxyType

import pytest
from adapters_support import LARGE, approve, client_of, fresh, losing_replies, paid, payment, reject

from remit import State, api


class Job:
    """One tool in one job. Each call has a new id, as when a model plans again."""

    def __init__(self, action="payment.send", client=None, **options):
        self.client = client or client_of("payer")
        self.name = fresh()
        [self.tool] = self.client.tools(actions=[action], **options)

    def call(self, arguments, *, again=None, call_id=None, **options):
        if again:
            arguments = {**arguments, self.tool.again_argument: again.intent.id}
        return self.client.call_tool(self.tool, arguments, job=self.name, call_id=call_id or fresh(), **options)

    def propose(self, arguments):
        return self.client.propose_tool(self.tool, arguments, job=self.name, call_id=fresh())


def by_invoice(action, params):
    return f"invoice/{params['invoice']}"


def test_the_same_request_in_one_job_is_one_intent_however_it_is_written():
    job = Job()
    params = payment()
    first = job.call(params)
    assert first.next.startswith("Done: it happened.")
    spellings = [
        dict(reversed(params.items())),
        json.dumps(params).replace("4200}", "42.00e2}"),
        {**params, "remit_note": "again, sorry"},
        {**params, "rate": None, "remit_note": None, "remit_again": ""},
    ]
    for arguments in spellings:
        report = job.call(arguments)
        assert report.intent.id == first.intent.id
        assert "started nothing new" in report.next
    assert paid(params) == 1


def test_racing_calls_pay_once():
    job = Job()
    params = payment()
    with ThreadPoolExecutor(4) as pool:
        reports = list(pool.map(job.call, [params] * 4))
    assert len({report.intent.id for report in reports}) == 1
    assert paid(params) == 1


def test_another_job_or_other_words_are_other_work():
    job = Job()
    params = payment()
    job.call(params)
    job.call({**params, "to": "ACME"})
    Job().call(params)
    assert paid(params) == 3


@pytest.mark.parametrize("name", ["", "  ", None, 7])
def test_a_job_must_name_something(name):
    job = Job()
    job.name = name
    with pytest.raises(ValueError, match="job must name the work"):
        job.call(payment())


def test_again_after_success_pays_once_more_however_often_the_plan_is_replayed():
    job = Job()
    params = payment()
    for _ in range(2):
        first = job.call(params)
        second = job.call(params, again=first)
        job.call(params, again=second)
    assert paid(params) == 3


def end_denied(job):
    params = payment(to="blocked")
    return params, job.call(params)


def end_by(decide):
    def end(job):
        params = payment(LARGE)
        decide(job.call(params).intent.id)
        return params, job.call(params)

    return end


@pytest.mark.parametrize(
    ("action", "end", "state", "advice"),
    [
        ("payment.send", end_denied, State.DENIED, "Denied"),
        ("payment.send", end_by(reject), State.REJECTED, "An approver said no"),
        ("payment.send", end_by(lambda intent: reject(intent, revise=True)), State.REJECTED, "asks for changes"),
        ("payment.send", end_by(lambda intent: client_of("payer").cancel(intent)), State.CANCELLED, "cancelled"),
        ("payment.misroute", lambda job: ({}, job.call({})), State.FAILED, "It failed"),
    ],
)
def test_again_after_an_end_without_effect_makes_one_new_intent(action, end, state, advice):
    job = Job(action)
    params, ended = end(job)
    assert ended.intent.state == state
    assert advice in ended.next
    assert job.call(params).intent.id == ended.intent.id
    anew = job.call(params, again=ended)
    assert anew.intent.id != ended.intent.id
    # A plan that is replayed from its start must hear of the second try.
    assert job.call(params).intent.id == anew.intent.id
    assert job.call(params, again=ended).intent.id == anew.intent.id


@pytest.mark.parametrize("cents", [LARGE, 100])
def test_again_starts_nothing_while_the_named_intent_is_open(cents):
    job = Job()
    params = payment(cents)
    waiting = job.propose(params)
    for arguments in (params, {**params, "cents": 1}):
        report = job.call(arguments, again=waiting)
        assert report.intent is None
        assert report.to_json()["duplicate_of_state"] == waiting.intent.state
    assert client_of("payer").get(waiting.intent.id).executor == ""
    assert paid(params) == 0


def test_again_must_name_an_intent():
    params = payment(remit_again="yes")
    assert "leave it out" in Job().call(params).text
    assert paid(params) == 0


def test_naming_an_intent_from_elsewhere_does_not_get_round_one_that_is_open():
    job = Job()
    params = payment(LARGE)
    waiting = job.call(params)
    elsewhere = Job().call(params)
    reject(elsewhere.intent.id)
    assert job.call(params, again=elsewhere).intent.id == waiting.intent.id


def test_naming_another_request_does_not_repeat_one_that_succeeded():
    job = Job()
    params = payment()
    job.call(params)
    job.call(params, again=job.call(payment()))
    assert paid(params) == 1


def test_a_key_function_holds_across_jobs_and_wordings():
    params = payment()
    first = Job(key=by_invoice).call(params)
    job = Job(key=by_invoice)
    assert "remit_again" not in job.call(params).next
    assert job.call(params, again=first).intent.id == first.intent.id
    for again in (None, first):
        reworded = job.call({**params, "to": "ACME"}, again=again).to_json()
        assert "state" not in reworded
        assert reworded["duplicate_of"] == first.intent.id
        assert reworded["duplicate_of_state"] == "SUCCEEDED"
    assert paid(params) == 1


def test_a_key_function_is_not_got_round_by_naming_an_intent_with_another_key():
    job = Job(key=by_invoice)
    params = payment()
    job.call(params)
    elsewhere = Job().call({**params, "to": "blocked"})
    job.call(params, again=elsewhere)
    assert paid(params) == 1


def test_a_key_function_lets_a_denied_request_be_mended_once():
    job = Job(key=by_invoice)
    params = payment()
    denied = job.call({**params, "to": "blocked"})
    assert job.call(params).holder.id == denied.intent.id
    mended = job.call(params, again=denied)
    assert mended.intent.state == State.SUCCEEDED
    assert job.call({**params, "to": "ACME"}, again=denied).holder.id == mended.intent.id
    assert paid(params) == 1


def test_a_key_function_may_decline_or_miss_a_param():
    job = Job(key=lambda action, params: None)
    params = payment()
    assert job.call(params).intent.id == job.call(params).intent.id
    assert Job(key=by_invoice).call({}).error.reason == "INVALID_PARAMS"


def test_each_read_is_fresh_even_under_a_used_call_id():
    reads = Job("account.read")
    account = fresh()
    assert "remit_again" not in reads.tool.schema["properties"]
    for count in range(1, 5):
        Job().call({**payment(1), "from": account})
        report = reads.call({"account": account}, call_id="call_0")
        assert report.to_json()["result"]["spent"] == count
        assert "repeat" not in report.next


def test_a_read_whose_reply_was_lost_can_be_approved_anew():
    reads = Job("account.read")
    arguments = {"account": fresh(), "cents": LARGE}
    for _ in range(2):
        approve(reads.call(arguments, call_id="call_0", hold=True).intent.id)
        assert reads.call(arguments, call_id="call_0", hold=True).to_json()["result"]["spent"] == 0


def test_a_renamed_argument_reaches_its_param():
    job = Job()
    [argument] = job.tool.form.renamed
    assert job.call(payment(**{argument: "x"})).intent.params["$filter"] == "x"
    assert "give only one" in job.call(payment(**{argument: "x", "$filter": "y"})).text


def test_a_null_is_kept_where_the_schema_allows_it():
    assert Job().call(payment(memo=None)).intent.params["memo"] is None


def test_remits_own_arguments_hide_no_param():
    job = Job("order.reserve")
    params = {"order": fresh(), "remit_note": "a", "remit_again": "b"}
    report = job.call({**params, "remit_remit_note": "why"})
    assert report.intent.params == params
    assert report.intent.note == "why"
    assert "as remit_remit_again" in job.call(params).next


def test_a_duplicate_gives_the_state_of_the_first():
    params = {"order": fresh()}
    first = Job("order.reserve").call(params)
    report = Job("order.reserve").call(params).to_json()
    assert report["state"] == "DUPLICATE"
    assert report["duplicate_of"] == first.intent.id
    assert report["duplicate_of_state"] == "SUCCEEDED"


def test_an_effect_that_was_undone_is_not_reported_as_standing():
    job = Job()
    params = payment()
    first = job.call(params)
    undo = job.client.call(api.COMPENSATE, api.CompensateRequest(intent_id=first.intent.id)).intent
    job.client.execute_id(undo.id)
    report = job.call(params)
    assert "no longer stands" in report.next
    assert report.to_json()["undone_by"] == undo.id


def test_a_caller_who_may_only_propose_sends_nothing_and_holds_nothing():
    job = Job(client=client_of("clerk"))
    params = payment()
    assert "only propose" in job.tool.description
    assert job.call(params).intent.state == State.APPROVED
    assert not job.call(payment(LARGE), hold=True).held
    assert paid(params) == 0
    with pytest.raises(ValueError, match=r"it may propose: payment\.send"):
        Job("order.reserve", client=client_of("clerk"))


def test_a_held_call_is_sent_only_when_it_is_made_again():
    job = Job()
    params = payment(LARGE)
    report = job.call(params, hold=True)
    assert report.held
    approved = approve(report.intent.id)
    assert approved.state == State.APPROVED
    assert approved.executor == ""
    assert job.call(params, hold=True).intent.state == State.SUCCEEDED
    assert paid(params) == 1


def test_a_call_that_approval_alone_would_send_is_not_held():
    job = Job()
    params = payment(LARGE)
    job.call(params)
    report = job.propose(params)
    assert report.awaits_approval
    assert not report.held


@pytest.mark.parametrize(("method", "payments"), [(api.PROPOSE, 0), (api.EXECUTE, 1)])
def test_a_lost_reply_is_reported_as_unknown(method, payments):
    params = payment()
    with losing_replies(method, times=1) as client:
        job = Job(client=client)
        report = job.call(params)
        assert report.to_json()["state"] == "UNKNOWN"
        assert "it may have happened" in report.next
        assert paid(params) == payments
        assert job.call(params).intent.state == State.SUCCEEDED
    assert paid(params) == 1


def test_a_call_whose_execute_got_no_reply_is_not_said_to_be_waiting():
    with losing_replies(api.EXECUTE) as client:
        report = Job(client=client).call(payment(LARGE))
    assert not report.awaits_approval
    assert not report.held


def test_a_float_that_may_have_been_rounded_is_refused_but_its_text_is_not():
    job = Job()
    params = payment(rate=0.1234567890123456)
    assert "may have been rounded" in job.call(params).text
    assert "may have been rounded" in job.call(MappingProxyType(params)).text
    assert paid(params) == 0
    assert job.call(json.dumps(params)).intent.params["rate"] == Decimal("0.1234567890123456")


@pytest.mark.parametrize("text", ["{", "[]", '{"cents": 1, "cents": 2}', '{"cents": 9007199254740993}', "{}"])
def test_bad_arguments_start_nothing(text):
    report = Job().call(text)
    assert report.intent is None
    assert report.next.startswith("This call started nothing")


@pytest.mark.parametrize("written", ["4503599627370497.5", "4503599627370499.9"])
def test_a_fraction_that_parsing_has_made_whole_is_refused(written):
    assert "may have been rounded" in Job().call(payment(rate=json.loads(written))).text


def test_any_error_of_a_key_function_is_reported_but_an_async_one_is_refused():
    async def later(action, params): ...

    report = Job(key=lambda action, params: params["invoice"].lower()).call(payment(invoice=1))
    assert "do not say which work is meant" in report.text
    with pytest.raises(TypeError, match="async"):
        client_of("payer").tools(key=later)
