package shape

// term is one summand of a score.
type term struct {
	weight int
	input  string
	form   form
}

// form says what a term's weight multiplies.
type form int

const (
	value    form = iota
	isZero        // 1 when the input is 0
	headroom      // the model's top value less the input
)

type candidate struct {
	name     string
	terms    []term
	breaksOn string
	rival    string
}

type rule struct {
	code  string
	says  string
	holds func(in Inputs) bool
}

type model struct {
	name string
	top  int
	// clamp keeps scores within 0..100.
	clamp bool
	// candidates are in the order that settles ties.
	candidates []candidate
	rules      []rule
}

var shapes = model{name: "shapes", top: 2, candidates: []candidate{
	{"chain", []term{
		{4, "fixed_sequence", value}, {3, "typed_handoffs", value}, {1, "parallel_branches", isZero},
		{-4, "reciprocal_coupling", value}, {-3, "path_uncertainty", value},
	}, "feedback; an early error", "one agent with functions"},
	{"debate", []term{
		{5, "competing_hypotheses", value}, {5, "evidence_independence", value}, {1, "central_synthesis", value},
		{-4, "evidence_independence", isZero}, {-2, "fixed_sequence", value},
	}, "shared evidence; a weak judge", "independent answers and a vote"},
	{"dynamic", []term{
		{5, "path_uncertainty", value}, {3, "reciprocal_coupling", value}, {1, "parallel_branches", value},
		{-3, "high_consequence_authority", value}, {-2, "typed_handoffs", value},
	}, "unbounded messages; poor replay", "the best static graph"},
	{"hierarchy", []term{
		{5, "recursive_decomposition", value}, {2, "parallel_branches", value}, {2, "central_synthesis", value},
		{2, "high_consequence_authority", value}, {-3, "reciprocal_coupling", value},
	}, "coupled subtrees; lossy summaries", "a flat star"},
	{"market", []term{
		{5, "provider_substitutability", value}, {4, "bid_quality_observable", value}, {1, "parallel_branches", value},
		{-4, "reciprocal_coupling", value}, {-2, "high_consequence_authority", value},
	}, "quality that shows late; gamed bids", "a rule-based scheduler"},
	{"single", []term{
		{4, "complexity", isZero}, {2, "parallel_branches", isZero}, {2, "competing_hypotheses", isZero},
		{-3, "path_uncertainty", value}, {-2, "recursive_decomposition", value},
	}, "work that outgrows one context", ""},
	{"star", []term{
		{4, "parallel_branches", value}, {3, "central_synthesis", value}, {1, "typed_handoffs", value},
		{-3, "reciprocal_coupling", value}, {-2, "recursive_decomposition", value},
	}, "an overloaded hub; spokes that depend on each other", "one agent with parallel tools"},
}}

var layers = model{name: "layers", top: 4, clamp: true, candidates: []candidate{
	{name: "pipeline", terms: []term{
		{18, "serial_dependency", value}, {6, "output_verifiability", value},
		{-9, "contestability", value}, {-8, "shared_state_coupling", value},
	}},
	{name: "hierarchy", terms: []term{
		{15, "decomposability", value}, {7, "irreversibility", value}, {5, "shared_state_coupling", value},
		{-4, "locality_and_scale", value},
	}},
	{name: "market", terms: []term{
		{14, "allocation_uncertainty", value}, {11, "capability_heterogeneity", value}, {8, "output_verifiability", value},
		{-9, "shared_state_coupling", value}, {-6, "irreversibility", value},
	}},
	{name: "debate", terms: []term{
		{17, "contestability", value}, {13, "independent_evidence", value}, {4, "output_verifiability", value},
		{-8, "serial_dependency", value},
	}},
	{name: "swarm", terms: []term{
		{17, "locality_and_scale", value}, {6, "shared_state_coupling", headroom},
		{-12, "irreversibility", value}, {-5, "serial_dependency", value},
	}},
}, rules: []rule{
	{"irreversible_gate", "Put the effect behind one gate, with a key and a readback.", func(in Inputs) bool {
		return in["irreversibility"] >= 3
	}},
	{"debate_break", "The debaters would echo each other.", func(in Inputs) bool {
		return in["contestability"] >= 3 && in["independent_evidence"] < 2
	}},
	{"market_break", "Bids would tell nothing, or work cannot be checked.", func(in Inputs) bool {
		return in["allocation_uncertainty"] >= 3 && (in["capability_heterogeneity"] < 2 || in["output_verifiability"] < 2)
	}},
	{"swarm_break", "Local acts are too final or too coupled.", func(in Inputs) bool {
		return in["locality_and_scale"] >= 3 && (in["irreversibility"] >= 2 || in["shared_state_coupling"] >= 2)
	}},
	{"hybrid", "Use a pipeline, with debate only where a claim is contested.", func(in Inputs) bool {
		return in["serial_dependency"] >= 3 && in["contestability"] >= 3
	}},
}}
