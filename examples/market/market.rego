package market

allow if input.evidence.work.author == input.params.provider
