package cli

import (
	"path/filepath"
	"testing"

	"github.com/remit/remit/internal/bundle"
)

func TestDraftsLeaveTheTeamsFoldersAlone(t *testing.T) {
	sh := newShell(t)
	offer := sh.withDraft()
	sh.write("bundle/teams.yaml", "teams:\n  shop: {secrets: [SHOP_TOOLS], addresses: [\"http://127.0.0.1:*\"]}\n")
	sh.write("bundle/teams/shop/remit.yaml", "targets:\n  shop.tools: {mcp: {url: \"${SHOP_TOOLS}\"}}\n")
	folder := func() string {
		files, err := bundle.Read(filepath.Join(sh.dir, "bundle/teams/shop"))
		sh.must(err)
		return files.Digest()
	}
	before := folder()

	offer("write", "Writes.")
	sh.run(exitOK, "mcp sync bundle").says("Wrote bundle/remit.yaml")
	sh.run(exitUsage, "mcp sync bundle --target shop.tools")
	sh.write("api.yaml", "openapi: 3.0.3\ninfo: {title: Shop}\nservers: [{url: \"http://127.0.0.1:0\"}]\npaths: {/orders: {post: {operationId: order}}}\n")
	const draft = " --from-openapi api.yaml --operation order"
	sh.run(exitOK, "init bundle"+draft)
	sh.run(exitUsage, "init bundle/teams/shop"+draft).says("a team's folder")
	sh.run(exitOK, "check bundle").says("shop_2.order", "write (")
	if folder() != before {
		t.Error("the team's folder has changed")
	}
}
