package cli

import "testing"

func TestEachCaseOfATestIsReportedWithWhatItPrints(t *testing.T) {
	sh := newShell(t)
	sh.run(exitOK, "init bundle")
	sh.write("bundle/cases_test.rego", `package cases
rows := [{"name": "one", "n": 1}, {"name": "two", "n": 2}]
test_by_key[name] if {
	some name, n in {"one": 1, "two": 2}
	print("n is", n)
	n == 1
}
test_by_field[row.name] if { some row in rows; row.n == 1 }
test_by_call[sprintf("%d", [row.n])] if { some row in rows; sprintf("%d", [row.n]) == "1" }
test_by_index[i] if { some i; row := rows[i]; row.n == 1 }
test_nested[a][b] if { some a in [1, 2]; some b in ["x"]; a == 1 }
test_one_name_twice[name] if { some row in rows; name := "same"; row.n == 1 }
test_by_value[row.name] := row.n == 1 if some row in rows
test_an_error[text] if { some text in ["1", "ten"]; to_number(text) == 1 }
test_no_cases[name] if some name in []
group.test_inner if false
test_quiet if print("fine")
todo_test_later if false
`)
	sh.run(exitError, "test bundle").says(
		"cases_test.rego:6: FAIL: cases.test_by_key[\"two\"] print: n is 2 this does not hold: n == 1",
		`FAIL: cases.test_by_field["two"]`, `FAIL: cases.test_by_call["2"]`, "FAIL: cases.test_by_index[1]", `FAIL: cases.test_nested[2, "x"]`,
		`FAIL: cases.test_one_name_twice["same"]`, `FAIL: cases.test_by_value["two"]`, `FAIL: cases.test_an_error["ten"]`, "it has no cases",
		"FAIL: cases.group.test_inner", "cases_test.rego:18: SKIPPED: cases.todo_test_later", "10 failed, 1 skipped",
	).omits("n is 1").omits("fine")
	sh.run(exitError, "test bundle -v").says("ok: cases.test_by_key[\"one\"] print: n is 1", "print: fine")
	sh.run(exitError, "test bundle --json").says(`"output":["n is 2"]`, `"skipped":1`, `"line":18,"skipped":true`)
}

func TestAFailingScenarioShowsWhatThePolicyPrints(t *testing.T) {
	sh := newShell(t)
	sh.run(exitOK, "init bundle")
	sh.write("bundle/more.rego", "package payments\ndeny contains 1 if { print(\"amount\", input.amount); input.amount == 4200 }\n")
	sh.run(exitError, "test bundle").says("FAIL: an invoice", "print: amount 4200 step 1")
}

func TestTestsOfAnOPABundleGetItsSyntaxAndFixtures(t *testing.T) {
	sh := newShell(t)
	sh.run(exitOK, "init bundle")
	sh.write("bundle/.manifest", `{"rego_version": 0}`)
	sh.write("bundle/fixtures/data.json", `{"n": 1}`)
	sh.write("bundle/tests/data.json", `{"n": 1}`)
	sh.write("bundle/old_test.rego", "package old\ntest_old { data.fixtures.n == data.tests.n }\ntest_set[n] { n := [1, 2][_]; n > 0 }\n")
	sh.run(exitOK, "check bundle --strict")
	sh.run(exitOK, "test bundle -v --for-opa out").says("ok: old.test_old", "ok: old.test_set[2]")
	sh.bash("cat out/.manifest out/data.json").exits(exitOK).says(`"/old_test.rego":0`, `"fixtures":{"n":1}`).omits("payments.rego")
}

func TestCheckPointsAtDataThatIsLeftOut(t *testing.T) {
	sh := newShell(t)
	sh.run(exitOK, "init bundle")
	sh.write("bundle/package.json", `{"name": "x"}`)
	sh.write("bundle/data/README.md", "Lists")
	sh.run(exitOK, "check bundle --strict")
	sh.write("bundle/data/sanctions.csv", "shady")
	sh.write("bundle/settings.json", `{"limits": {"most": 1}}`)
	sh.write("bundle/more.rego", "package payments\ndeny contains 1 if data.limits.most < 2\n")
	sh.run(exitUsage, "check bundle").says("data/sanctions.csv: warning:", "settings.json: warning:").omits("package.json")
}
