package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/remit/remit/internal/demo"
	"github.com/remit/remit/internal/demo/bank"
)

const bankAddrFile = "bank.addr"

// startBank serves the demo's bank, unless another dev server on the data folder does: replicas with a
// bank each would read back from the wrong books.
func (d *dev) startBank() (stop func(), err error) {
	if addr, err := net.ResolveTCPAddr("tcp", d.bankAddr); d.bankAddr != "" && (err != nil || !addr.IP.IsLoopback()) {
		return nil, usagef("--bank must be on loopback, such as 127.0.0.1:9090")
	}
	stop = func() {}
	err = d.data.exclusively(func() error {
		last, _ := os.ReadFile(d.data.path(bankAddrFile))
		d.bankURL = "http://" + string(last)
		lock, err := d.data.lock("bank.lock", syscall.LOCK_EX|syscall.LOCK_NB)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil
		} else if err != nil {
			return err
		}
		listener, err := d.listenAsBank(string(last))
		if err != nil {
			return errors.Join(fmt.Errorf("starting the bank: %w", err), lock.Close())
		}
		d.bankURL = "http://" + listener.Addr().String()
		stopBank := demo.Serve(listener, d.newBank())
		stop = func() { stopBank(); lock.Close() }
		return d.data.replace(bankAddrFile, []byte(listener.Addr().String()))
	})
	d.config.Secrets.Lookup = d.lookUpWithBank
	return stop, err
}

// lookUpWithBank also answers for a team's own variable, such as BILLING_BANK_URL, unless that is set.
func (d *dev) lookUpWithBank(name string) (string, bool) {
	ofBank := demo.Variables(d.bankURL)
	if value, ok := ofBank(name); ok {
		return value, true
	}
	if value, ok := os.LookupEnv(name); ok {
		return value, true
	}
	_, ending, _ := strings.Cut(name, "_BANK_")
	return ofBank("BANK_" + ending)
}

func (d *dev) newBank() *bank.Bank {
	b := bank.New(bank.Options{Dedupe: true})
	if d.lostReply != "" {
		b.FailStep(d.lostReply, bank.LoseReply)
	}
	return b
}

func (d *dev) checkLostReply() error {
	steps := []string{"reserve", "release", "charge", "refund", "ship"}
	switch {
	case d.lostReply == "":
		return nil
	case d.bankAddr == "":
		return errors.New("--lose-reply needs --bank")
	case !slices.Contains(steps, d.lostReply):
		return fmt.Errorf("--lose-reply must be one of %s", commas(steps))
	}
	return nil
}

// listenAsBank prefers the last run's address, to which that run's intents are pinned.
func (d *dev) listenAsBank(last string) (net.Listener, error) {
	const anyPort = "127.0.0.1:0"
	listener, err := net.Listen("tcp", cmp.Or(d.bankAddr, last, anyPort))
	if err != nil && d.bankAddr == "" {
		return net.Listen("tcp", anyPort)
	}
	return listener, err
}
