package arbiter_test

import (
	"fmt"
	"log"

	"github.com/willshark/willshark/decode/arbiter"
)

func Example() {
	codec, err := arbiter.NewCodec(arbiter.Profile{
		Register: []arbiter.Pattern{{Topic: "lab/{node}/link", JSON: map[string]string{"echo": "{rtt}"}, Unit: "us"}},
		Will:     []arbiter.Pattern{{Topic: "lab/{node}/status", Payload: "Offline"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	m := codec.Parse("lab/esp-7/link", `{"seq":12,"echo":4250}`)
	fmt.Println(m.Kind, m.Node, m.RTT)

	topic, payload := codec.Append(nil, arbiter.Message{Kind: arbiter.Will, Node: "esp-7"}, "")
	fmt.Println(topic, string(payload))
	// Output:
	// register esp-7 4.25ms
	// lab/esp-7/status Offline
}
