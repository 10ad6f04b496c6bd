package lib.paths_test

import data.lib.paths
import rego.v1

folders := ["scratch/", "/srv/work", "s3://bucket/in"]

test_a_folder_holds_itself_and_what_is_below_it if {
	every path in ["scratch", "scratch/a/b.txt", "./scratch//.a..b", "/srv/work/100%.txt", "s3://bucket/in/x"] {
		paths.allows(folders, path)
		paths.blocks(folders, path)
	}
}

test_it_holds_nothing_else if {
	every path in ["scratchpad/x", "prod/scratch/x", "/scratch/x", "srv/work/x", "/srv", ".", "s3://bucket/inner"] {
		not paths.allows(folders, path)
		not paths.blocks(folders, path)
	}
	not paths.allows(["."], "C:/x")
	not paths.blocks([], "x")
}

test_a_path_that_could_lead_elsewhere_is_blocked_and_not_allowed if {
	every path in [
		"scratch/../prod/x", "prod/../scratch/x", "scratch/..", `scratch/a\..\..\x`, "scratch/%2E%2e/x", "scratch/.. /x",
		"scratch/..;/x", "scratch/%6beys", "scratch/keys::$DATA",
		"scratch./x", "scratch/a\u0000", " scratch/x", "~/x", "SCRATCH/x", "", null, ["scratch"],
	] {
		not paths.allows(folders, path)
		paths.blocks(folders, path)
	}
	paths.blocks(["prod"], "/srv/prod/x")
}

test_folders_that_cannot_be_read_block_and_do_not_allow if {
	every bad in ["scratch", {"a": "scratch"}, ["scratch", ""], ["scratch", 1], ["scratch", "a/*"]] {
		not paths.allows(bad, "scratch/x")
		paths.blocks(bad, "other/x")
	}
}
