package console_test

import (
	"html"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"testing"
)

func TestP14ATeamsPeopleGetTheConsoleForTheirOwnTeam(t *testing.T) {
	t.Parallel()
	s := newTeamsScene(t)
	t.Run("every link works and none shows the other team", s.testCrawl)
	t.Run("the other team's things seem missing", s.testDirectAddresses)
	t.Run("a change shows only itself", s.testChanges)
	t.Run("the bundle's pages go by folder", s.testFolders)
	t.Run("lists are narrowed to a team", s.testNarrowing)
	t.Run("authority names teams", s.testAuthority)
	t.Run("a team is frozen whole", s.testFreezing)
}

var ownLink = regexp.MustCompile(`<a [^>]*href="(/[^"#]*)`)

// crawl follows every link, and gives the pages by address.
func crawl(p *person) map[string]answer {
	const most = 300
	pages := map[string]answer{}
	for queue := []string{"/", "/intents.csv"}; len(queue) > 0; queue = queue[1:] {
		if _, seen := pages[queue[0]]; seen {
			continue
		}
		if len(pages) == most {
			p.t.Fatalf("there are more than %d pages", most)
		}
		page := p.get(queue[0])
		pages[queue[0]] = page
		for _, link := range ownLink.FindAllStringSubmatch(page.body, -1) {
			queue = append(queue, html.UnescapeString(link[1]))
		}
	}
	return pages
}

func (s *teamsScene) testCrawl(t *testing.T) {
	own := s.billing
	const folder = "/bundle?team=billing"
	overseen := map[string]string{
		pathOf(own.paid): "Proof checks out", pathOf(own.denied): "Denied", pathOf(own.waiting): "Waiting for approval",
		pathOf(own.escalated): "Did it happen?", batchPath(own.batch): "billing.pay",
		"/runs/" + own.run: "billing claim", "/breaks": "billing by hand", "/budgets": "billing.pays", "/outcomes": "billing.agent",
		"/authority": "billing.approves", "/freeze": "billing-admin froze action billing.pay", folder: "billing as applied",
		"/search": "Every intent of the team billing", "/intents.csv": own.paid.GetId(),
	}
	administered := maps.Clone(overseen)
	administered[pathOf(own.change)] = "billing as proposed"
	for who, expected := range map[string]map[string]string{
		"billing-admin":    administered,
		"billing-auditor":  overseen,
		"billing-approver": {pathOf(own.waiting): "Your decision", batchPath(own.batch): "Approve", "/freeze": "billing looks into it", "/intents.csv": own.waiting.GetId()},
		"billing-ci":       {folder: "billing as applied", "/authority": "Rightsplan"},
	} {
		t.Run(who, func(t *testing.T) {
			pages := crawl(signedIn(t, s.Bed, who))
			for _, page := range pages {
				if page.status != http.StatusOK {
					t.Errorf("%s is offered, and gives %d", page.at, page.status)
				}
				page.lacks(s.payroll.marks()...).lacks(s.rootChange.GetId(), `id="problem"`)
			}
			for path, phrase := range expected {
				if page, reached := pages[path]; reached {
					page.says(phrase)
				} else {
					t.Errorf("no link leads to %s", path)
				}
			}
		})
	}
}

func (s *teamsScene) testDirectAddresses(t *testing.T) {
	digest := s.payroll.change.GetParams().GetFields()["candidate"].GetStringValue()
	// Each address is paired with the part of it that names the thing.
	addresses := map[string]string{
		"/grants/payroll.pays/revoke": "payroll", "/bundle?team=payroll&digest=" + digest: "payroll", "/bundle?digest=" + digest: digest,
		"/budgets?grant=payroll.pays": "payroll", "/authority?grant=payroll.pays": "payroll",
	}
	for _, path := range []string{"/", "/bundle", "/search", "/intents.csv", "/escalated", "/breaks", "/budgets", "/authority", "/runs", "/outcomes"} {
		addresses[path+"?team=payroll"] = "payroll"
	}
	for _, path := range append(s.payroll.paths(), "/runs/"+s.payroll.run+"/cancel") {
		addresses[path] = strings.Split(path, "/")[2]
	}
	for _, who := range []string{"billing-admin", "billing-auditor", "billing-approver"} {
		p := signedIn(t, s.Bed, who)
		for address, name := range addresses {
			unused := name[:len(name)-6] + "000000"
			theirs := p.get(address)
			missing := p.get(strings.ReplaceAll(address, name, unused))
			if theirs.status != missing.status || theirs.text() != strings.ReplaceAll(missing.text(), unused, name) {
				t.Errorf("%s is told at %s\n%d %s\nand of what is missing\n%d %s", who, address, theirs.status, theirs.text(), missing.status, missing.text())
			}
		}
	}
}

func (s *teamsScene) testChanges(t *testing.T) {
	for _, who := range []string{"guard", "billing-admin"} {
		p := signedIn(t, s.Bed, who)
		p.get(pathOf(s.billing.change)).says("The change to the folder of the team billing", "-# billing as applied +# billing as proposed").
			lacks("payroll as", "payroll at", "another bundle has become active", "will not be sent")
		p.get(pathOf(s.billing.applied)).says("-# billing at first +# billing as applied")
	}
	signedIn(t, s.Bed, "guard").get(pathOf(s.rootChange)).says("The change to the root's files", "+# from the root").
		lacks("teams/", "another bundle has become active", "will not be sent")
}

func (s *teamsScene) testFolders(t *testing.T) {
	applied := s.billing.applied.GetParams().GetFields()
	admin := signedIn(t, s.Bed, "billing-admin")
	admin.get("/bundle").says("The folder of billing", "-# billing at first +# billing as applied").lacks(`name="team"`, "guardrails.rego")
	admin.get("/bundle?team=billing&digest=" + applied["candidate"].GetStringValue()).lacks("Not active")
	admin.get("/bundle?team=billing&digest="+applied["active"].GetStringValue()).says("Not active", "What it would change")

	for _, who := range []string{"auditor", "guard"} {
		p := signedIn(t, s.Bed, who)
		p.get("/bundle").says("guardrails.rego", "None: the root's filesbillingpayroll", "with approval").lacks("teams/billing/remit.yaml")
		p.get("/bundle?root=on").lacks("with approval")
		p.get("/bundle?team=payroll").says("The folder of payroll", "payroll.bank").lacks("billing.bank")
	}
}

func (s *teamsScene) testNarrowing(t *testing.T) {
	auditor := signedIn(t, s.Bed, "auditor")
	for path, mark := range map[string]func(*teamThings) string{
		"/search":      func(o *teamThings) string { return o.paid.GetId() },
		"/intents.csv": func(o *teamThings) string { return o.paid.GetId() },
		"/escalated":   func(o *teamThings) string { return o.escalated.GetId() },
		"/breaks":      func(o *teamThings) string { return o.name + " by hand" },
		"/budgets":     func(o *teamThings) string { return o.name + ".pays" },
		"/authority":   func(o *teamThings) string { return o.name + ".approves" },
		"/outcomes":    func(o *teamThings) string { return o.name + ".agent" },
		"/runs":        func(o *teamThings) string { return o.run },
	} {
		all := auditor.get(path)
		narrowed := auditor.get(path + "?team=billing").is(http.StatusOK).lacks(mark(s.payroll))
		if !strings.Contains(all.body, mark(s.payroll)) || !strings.Contains(narrowed.body, mark(s.billing)) {
			t.Errorf("%s lacks what it should list", path)
		}
		if path != "/intents.csv" && !strings.Contains(narrowed.body, `<option value="billing" selected>`) {
			t.Errorf("%s does not show the choice of team", path)
		}
	}
	auditor.get("/search?team=billing&action=payroll.pay").says("No intent matches")
	auditor.get("/intents.csv?team=billing&action=pay").says(s.billing.paid.GetId())
	approver := signedIn(t, s.Bed, "billing-approver")
	approver.get("/?team=billing").says("2 wait for your approval.")
	approver.get("/?team=payroll").says("0 of them match")
}

func (s *teamsScene) testAuthority(t *testing.T) {
	const lastResort = "only the owner of the database"
	operator := signedIn(t, s.Bed, "operator")
	s.Token("payroll-ci")
	operator.get("/authority?right=plan&team=payroll").says("Teamspayroll", "1 can: payroll-ci").lacks("You see only your own")
	operator.get("/grants/billing-admins/revoke").says("administer the team billing").lacks(lastResort)
	operator.get("/grants/operate/revoke").says(lastResort)
	signedIn(t, s.Bed, "billing-admin").get("/authority").says("You see only your own grants and those below them, and those of the team billing")
}

func (s *teamsScene) testFreezing(t *testing.T) {
	admin := signedIn(t, s.Bed, "billing-admin")
	form := admin.get("/freeze").says("All of team billing").lacks(`name="everything"`)
	for _, name := range []string{"billing.agent", "billing.pay", "billing.bank"} {
		if !strings.Contains(form.body, `<option value="`+name+`">`) {
			t.Errorf("%s is not suggested", name)
		}
	}
	admin.post("/freeze").is(http.StatusBadRequest).says("Either choose a team")
	admin.post("/freeze", "team", "payroll").is(http.StatusForbidden)
	admin.post("/freeze", "target", "billing.bank").is(http.StatusOK).says("Frozen. It holds all actions on target billing.bank.")
	admin.post("/freeze", "team", "billing", "principal", "billing-approver").is(http.StatusOK).says("It holds action billing.* and approvals by billing-approver.")
	admin.post("/freeze", "team", "billing").is(http.StatusOK).says("Frozen. It holds action billing.*.")
	signedIn(t, s.Bed, "billing-auditor").get("/freeze").lacks("All of team", "Why it is safe again")

	operator := signedIn(t, s.Bed, "operator")
	operator.get("/freeze").says("Everything", "All of team billing", "All of team payroll")
	operator.post("/freeze", "team", "payroll", "everything", "on").is(http.StatusBadRequest)
	operator.post("/freeze", "team", "payroll").is(http.StatusOK)
	signedIn(t, s.Bed, "payroll-admin").get("/freeze").says("Your grants for teams cannot thaw this one")
}
