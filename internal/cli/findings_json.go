package cli

import (
	"time"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/receipts"
)

type verifiedJSON struct {
	Verified    bool      `json:"verified"`
	Complete    bool      `json:"complete"`
	Origin      string    `json:"origin"`
	Size        int64     `json:"size"`
	Root        string    `json:"root"`
	KeptSize    *int64    `json:"keptSize,omitempty"`
	From        int64     `json:"from"`
	To          int64     `json:"to"`
	Earliest    time.Time `json:"earliest,omitzero"`
	Latest      time.Time `json:"latest,omitzero"`
	Receipts    int64     `json:"receipts"`
	Erased      int64     `json:"erased"`
	Intents     int64     `json:"intents"`
	Open        int64     `json:"open"`
	Recovered   int64     `json:"recovered"`
	Attempts    int64     `json:"attempts"`
	Approvals   int64     `json:"approvals"`
	Replayed    int64     `json:"replayed"`
	NotReplayed int64     `json:"notReplayed"`

	Restores          []audit.Restore     `json:"restores,omitempty"`
	ByOwner           []audit.OwnerChange `json:"byOwner,omitempty"`
	UncheckedChanges  int64               `json:"uncheckedChanges,omitempty"`
	UncheckedEvidence int64               `json:"uncheckedEvidence,omitempty"`
	AfterLapse        int64               `json:"afterLapse,omitempty"`

	KeptSizes    []int64              `json:"keptSizes,omitempty"`
	Cosigned     map[string]time.Time `json:"cosigned,omitempty"`
	Period       *chronicle.Period    `json:"period,omitempty"`
	Withheld     []receipts.Part      `json:"withheld,omitempty"`
	Signed       int64                `json:"signed,omitempty"`
	Evidence     int64                `json:"evidence,omitempty"`
	Batches      int64                `json:"batches,omitempty"`
	Unjudged     int64                `json:"unjudged,omitempty"`
	Unrecorded   int64                `json:"unrecorded,omitempty"`
	Lost         int64                `json:"lost,omitempty"`
	Unmatched    []string             `json:"unmatched,omitempty"`
	Adopted      []time.Time          `json:"adopted,omitempty"`
	Tampered     []time.Time          `json:"tampered,omitempty"`
	Acknowledged []acknowledgedJSON   `json:"acknowledged,omitempty"`
}

func findingsJSON(f audit.Findings, check audit.Check) verifiedJSON {
	out := verifiedJSON{
		Verified: true, Complete: f.Complete && f.Lost == 0, Lost: f.Lost, Unmatched: f.Unmatched, Origin: f.Checkpoint.Origin, Size: f.Checkpoint.Size, Root: f.Checkpoint.Root.String(),
		From: f.From, To: f.To, Earliest: f.Earliest, Latest: f.Latest, Receipts: f.Receipts, Erased: f.Erased,
		Intents: f.Intents, Open: f.Open, Recovered: f.Recovered, Attempts: f.Attempts, Approvals: f.Approvals,
		Replayed: f.Replayed, NotReplayed: f.NotReplayed,
		Restores: f.Restores, ByOwner: f.ByOwner, UncheckedChanges: f.UncheckedChanges, UncheckedEvidence: f.UncheckedEvidence,
		AfterLapse: f.AfterLapse, Cosigned: map[string]time.Time{}, Period: f.Period, Withheld: f.Withheld, Signed: f.Signed, Evidence: f.Evidence,
		Batches: f.Batches, Unjudged: f.Unjudged, Unrecorded: f.Unrecorded, Adopted: f.Adopted, Tampered: f.Tampered, Acknowledged: acknowledgementsJSON(f.Acknowledged),
	}
	for _, kept := range check.Kept {
		out.KeptSize = &kept.Size
		out.KeptSizes = append(out.KeptSizes, kept.Size)
	}
	for i, witness := range check.Witnesses {
		out.Cosigned[witness.Name()] = f.Cosigned[i].UTC()
	}
	return out
}

// notVerifiedJSON repeats the first finding at its top.
type notVerifiedJSON struct {
	Verified bool `json:"verified"`
	faultJSON
	Findings     []faultJSON        `json:"findings"`
	Unlisted     int64              `json:"unlisted,omitempty"`
	Stopped      bool               `json:"stopped,omitempty"`
	Acknowledged []acknowledgedJSON `json:"acknowledged,omitempty"`
}

type faultJSON struct {
	Line     int64  `json:"line"`
	Position *int64 `json:"position,omitempty"`
	// Positions is what `remit acknowledge` takes.
	Positions string `json:"positions,omitempty"`
	Problem   string `json:"problem"`
}

type acknowledgedJSON struct {
	faultJSON
	By      string    `json:"by"`
	At      time.Time `json:"at"`
	Note    string    `json:"note,omitempty"`
	Receipt int64     `json:"receipt"`
}

func failureJSON(f audit.Faults) notVerifiedJSON {
	out := notVerifiedJSON{faultJSON: newFaultJSON(f.Found[0]), Unlisted: f.Unlisted, Stopped: f.Stopped, Acknowledged: acknowledgementsJSON(f.Acknowledged)}
	for _, fault := range f.Found {
		out.Findings = append(out.Findings, newFaultJSON(fault))
	}
	return out
}

func newFaultJSON(f *receipts.Failure) faultJSON {
	out := faultJSON{Line: f.Line, Problem: f.Err.Error()}
	if f.Position >= 0 {
		out.Position = &f.Position
		out.Positions = f.Positions()
	}
	return out
}

func acknowledgementsJSON(faults []audit.Acknowledged) (list []acknowledgedJSON) {
	for _, a := range faults {
		list = append(list, acknowledgedJSON{newFaultJSON(a.Fault), a.By, a.At, a.Note, a.Position})
	}
	return list
}
