package apachekafka

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// The ports lie below the range that the system hands out, so that no connection takes one while its process is down.
const firstPort, lastPort, blockSize = 12000, 32000, 10

// A process owns a block of ports by listening on its first, so two that start together never choose the same.
var ports struct {
	sync.Mutex
	owned     []net.Listener
	next, end int
}

// FreeAddrs finds n unused loopback ports, none of which it has returned before.
func FreeAddrs(n int) ([]string, error) {
	ports.Lock()
	defer ports.Unlock()
	var addrs []string
	for tries := 0; len(addrs) < n; tries++ {
		if tries == 1000+2*n {
			return nil, fmt.Errorf("found no free port on 127.0.0.1 from %d to %d", firstPort, lastPort)
		}
		if ports.next == ports.end {
			first := firstPort + blockSize*rand.IntN((lastPort-firstPort)/blockSize)
			if l, err := net.Listen("tcp", loopback(first)); err == nil {
				ports.owned, ports.next, ports.end = append(ports.owned, l), first+1, first+blockSize
			}
			continue
		}
		addr := loopback(ports.next)
		ports.next++
		if l, err := net.Listen("tcp", addr); err == nil && l.Close() == nil {
			addrs = append(addrs, addr)
		}
	}
	return addrs, nil
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
