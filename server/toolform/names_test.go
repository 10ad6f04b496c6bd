package toolform_test

import (
	"testing"

	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server/toolform"
)

func TestATeamsActionTakesNoNameOfAnother(t *testing.T) {
	t.Parallel()
	for _, other := range []*remitv1.Action{{Name: "billing_x.y"}, {Name: "billing_x.y", Team: "billing_x"}} {
		alone := toolform.Names([]*remitv1.Action{other}, toolform.Claims{})[other.GetName()]
		names := toolform.Names([]*remitv1.Action{{Name: "billing.x_y", Team: "billing"}, other}, toolform.Claims{})
		if names[other.GetName()] != alone || names["billing.x_y"] == alone {
			t.Errorf("%v is %s alone, and beside billing's action: %v", other, alone, names)
		}
	}
}
