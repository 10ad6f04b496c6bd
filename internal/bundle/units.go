package bundle

import (
	"github.com/remit/remit/internal/money"
)

type unitSpec struct {
	Decimals int `yaml:"decimals,required"`
}

func (l *loader) units(declarations []*node) {
	l.bundle.Units = money.Units{}
	for _, n := range declarations {
		spec := decode[unitSpec](l, n)
		if spec.Decimals < 0 || spec.Decimals > money.MaxDecimals {
			l.errorf(n.at("decimals"), "it must be between 0 and %d", money.MaxDecimals)
		}
		l.bundle.Units[n.name] = spec.Decimals
	}
}
