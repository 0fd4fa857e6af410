package field

import (
	"encoding/binary"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/mqtt"
)

var (
	mq = newProtocol(60, "mqtt", "MQTT", func(e *decode.Event) bool { return e.Kind == decode.MQTT })

	mqHeader = mq.field("mqtt.hdrflags", Number, "Header flags", inHex)
	mqType   = mq.field("mqtt.msgtype", Number, "Message type", nested, packetNames)
	mqDup    = mq.field("mqtt.dupflag", Flag, "Duplicate", nested)
	mqQoS    = mq.field("mqtt.qos", Number, "QoS", nested)
	mqRetain = mq.field("mqtt.retain", Flag, "Retain", nested)
	mqLen    = mq.field("mqtt.len", Number, "Remaining length")
	mqID     = mq.field("mqtt.msgid", Number, "Packet id")
	mqTopic  = counted("mqtt.topic", "mqtt.topic_len", Text, "Topic")
	mqMsg    = mq.field("mqtt.msg", Bytes, "Payload")
	mqText   = mq.field("mqtt.msg_text", Text, "Payload as text", extra)

	mqProtocol     = counted("mqtt.protoname", "mqtt.proto_len", Text, "Protocol name")
	mqVersion      = mq.field("mqtt.ver", Number, "Version", named(func(n int64) string { return "MQTT " + mqtt.Version(n&0x7f).String() }))
	mqConnectFlags = mq.field("mqtt.conflags", Number, "Connect flags", inHex)
	mqConnectBits  = []masked{
		{mq.field("mqtt.conflag.uname", Flag, "Has a user name", nested), 0x80},
		{mq.field("mqtt.conflag.passwd", Flag, "Has a password", nested), 0x40},
		{mq.field("mqtt.conflag.retain", Flag, "Will retain", nested), 0x20},
		{mq.field("mqtt.conflag.qos", Number, "Will QoS", nested), 0x18},
		{mq.field("mqtt.conflag.willflag", Flag, "Has a will", nested), 0x04},
		{mq.field("mqtt.conflag.cleansess", Flag, "Clean session", nested), 0x02},
	}
	mqKeepAlive = mq.field("mqtt.kalive", Number, "Keepalive")
	mqClientID  = counted("mqtt.clientid", "mqtt.clientid_len", Text, "Client id")
	mqWillTopic = counted("mqtt.willtopic", "mqtt.willtopic_len", Text, "Will topic")
	mqWill      = counted("mqtt.willmsg", "mqtt.willmsg_len", Bytes, "Will payload")
	mqWillText  = mq.field("mqtt.willmsg_text", Text, "Will payload as text", extra)
	mqUser      = counted("mqtt.username", "mqtt.username_len", Text, "User name")
	mqPassword  = counted("mqtt.passwd", "mqtt.passwd_len", Text, "Password", secret)

	mqAckFlags   = mq.field("mqtt.conack.flags", Number, "Acknowledge flags", inHex)
	mqSession    = mq.field("mqtt.conack.flags.sp", Flag, "Session present", nested)
	mqReturnCode = mq.field("mqtt.conack.val", Number, "Return code", reasonNames(mqtt.CONNACK))
	mqAskedQoS   = mq.field("mqtt.sub.qos", Number, "Requested QoS")
	mqGrantedQoS = mq.field("mqtt.suback.qos", Number, "Granted QoS")

	mqOptions    = mq.field("mqtt.subscription_options", Number, "Subscription options", inHex)
	mqOptionBits = []masked{
		{mq.field("mqtt.subscription_options_retain", Number, "Retain handling", nested), 0x30},
		{mq.field("mqtt.subscription_options_rap", Flag, "Retain as published", nested), 0x08},
		{mq.field("mqtt.subscription_options_nl", Flag, "No local", nested), 0x04},
		{mq.field("mqtt.subscription_options_qos", Number, "Subscription QoS", nested), 0x03},
	}
	mqReasons = [mqtt.AUTH + 1]*Field{
		mqtt.CONNACK: reason("connack", mqtt.CONNACK), mqtt.PUBACK: reason("puback", mqtt.PUBACK),
		mqtt.PUBREC: reason("pubrec", mqtt.PUBREC), mqtt.PUBREL: reason("pubrel", mqtt.PUBREL),
		mqtt.PUBCOMP: reason("pubcomp", mqtt.PUBCOMP), mqtt.SUBACK: reason("suback", mqtt.SUBACK),
		mqtt.UNSUBACK: reason("unsuback", mqtt.UNSUBACK), mqtt.DISCONNECT: reason("disconnect", mqtt.DISCONNECT),
		mqtt.AUTH: reason("auth", mqtt.AUTH),
	}

	mqProperties     = mq.field("mqtt.properties", Label, "Properties")
	mqWillProperties = mq.field("mqtt.will_properties", Label, "Will properties")
	mqPropertyLen    = mq.field("mqtt.property_len", Number, "Length of the properties", nested)
	mqPropertyID     = mq.field("mqtt.property_id", Number, "Property", nested, inHex, named(func(n int64) string { return mqtt.PropertyID(n).String() }))
	mqPropertyNumber = mq.field("mqtt.prop_number", Number, "Number value", nested)
	mqPropertyText   = counted("mqtt.prop_string", "mqtt.prop_string_len", Text, "Text value", nested, secret)
	mqPropertyKey    = counted("mqtt.prop_key", "mqtt.prop_key_len", Text, "User key", nested)
	mqPropertyValue  = counted("mqtt.prop_value", "mqtt.prop_value_len", Text, "User value", nested)
	mqContentType    = mq.field("mqtt.property.content_type", Text, "Content type", nested)
	mqMaxQoS         = mq.field("mqtt.property.max_qos", Number, "Maximum QoS", nested)
	mqAlias          = mq.field("mqtt.property.topic_alias", Number, "Topic alias", nested)
)

const contentType, subscriptionID, maximumQoS mqtt.PropertyID = 0x03, 0x0b, 0x24

func init() { mq.Message, mq.dissect, mq.summary = true, dissectMQTT, summariseMQTT }

type masked struct {
	field *Field
	mask  byte
}

// prefixed is a value after its length of two bytes.
type prefixed struct{ length, value *Field }

func counted(name, lengthName string, t Type, title string, options ...func(*Field)) prefixed {
	return prefixed{value: mq.field(name, t, title, options...), length: mq.field(lengthName, Number, title+" length", extra)}
}

func packetNames(f *Field) {
	f.Names = func(n int64) string { return mqtt.Type(n).String() }
	f.Synonyms = map[string]int64{
		"Connect Command": 1, "Connect Ack": 2, "Publish Message": 3, "Publish Ack": 4, "Publish Received": 5,
		"Publish Release": 6, "Publish Complete": 7, "Subscribe Request": 8, "Subscribe Ack": 9, "Unsubscribe Request": 10,
		"Unsubscribe Ack": 11, "Ping Request": 12, "Ping Response": 13, "Disconnect Req": 14, "Authentication Exchange": 15,
	}
}

func reasonNames(t mqtt.Type) func(*Field) {
	return named(func(n int64) string { return mqtt.ReasonText(t, uint8(n)) })
}

func reason(name string, t mqtt.Type) *Field {
	return mq.field("mqtt."+name+".reason_code", Number, t.String()+" reason code", reasonNames(t))
}

// cursor steps through a packet that the codec has accepted, to place its values.
type cursor struct {
	*Dissector
	p  *mqtt.Packet
	at int
}

func (c *cursor) more() bool { return c.at < len(c.data) }

func (c *cursor) next(f *Field, size int) {
	c.read(f, c.at, size)
	c.at += size
}

func (c *cursor) flags(f *Field, parts ...masked) {
	c.next(f, 1)
	for _, part := range parts {
		c.bits(part.field, c.data[c.at-1], part.mask, c.at-1)
	}
}

func (c *cursor) string(f prefixed, value []byte) {
	c.next(f.length, 2)
	c.bytes(f.value, value, c.at, len(value))
	c.at += len(value)
}

func (c *cursor) varint(f *Field) {
	n, size := binary.Uvarint(c.data[c.at:])
	c.number(f, int(n), c.at, size)
	c.at += size
}

func dissectMQTT(d *Dissector, e *decode.Event) {
	p := e.Packet
	c := cursor{d, p, 0}
	d.layer(mq, 0, len(e.Bytes))
	c.next(mqHeader, 1)
	d.number(mqType, int(p.Type), 0, 1)
	// MQTT 3.1 gives these flags a meaning on every packet that is acknowledged.
	if p.Type == mqtt.PUBLISH || p.Version == mqtt.V31 && (p.Type == mqtt.PUBREL || p.Type == mqtt.SUBSCRIBE || p.Type == mqtt.UNSUBSCRIBE) {
		d.bits(mqDup, e.Bytes[0], 0x08, 0)
		d.bits(mqQoS, e.Bytes[0], 0x06, 0)
	}
	if p.Type == mqtt.PUBLISH {
		d.bits(mqRetain, e.Bytes[0], 0x01, 0)
	}
	c.varint(mqLen)
	if p.Type != mqtt.PUBLISH && p.HasID() {
		c.next(mqID, 2)
	}
	switch p.Type {
	case mqtt.PUBLISH:
		c.publish()
	case mqtt.CONNECT:
		c.connect()
	case mqtt.CONNACK:
		if p.Version == mqtt.V31 {
			c.at++ // reserved
		} else {
			c.flags(mqAckFlags, masked{mqSession, 0x01})
		}
		c.next(c.reasonOr(mqReturnCode), 1)
		c.properties(mqProperties, p.Properties)
	case mqtt.SUBSCRIBE, mqtt.UNSUBSCRIBE:
		c.filters()
	case mqtt.SUBACK, mqtt.UNSUBACK:
		for c.properties(mqProperties, p.Properties); c.more(); {
			c.next(c.reasonOr(mqGrantedQoS), 1)
		}
	default:
		if c.more() {
			c.next(mqReasons[p.Type], 1)
			c.properties(mqProperties, p.Properties)
		}
	}
}

// reasonOr returns the packet's reason code in MQTT 5, and else the older field.
func (c *cursor) reasonOr(older *Field) *Field {
	if c.p.Version == mqtt.V5 {
		return mqReasons[c.p.Type]
	}
	return older
}

func (c *cursor) publish() {
	p, size := c.p, int(binary.BigEndian.Uint16(c.data[c.at:]))
	c.next(mqTopic.length, 2)
	if len(p.Topic) > 0 { // an alias stands for it if size is 0
		c.bytes(mqTopic.value, p.Topic, c.at, size)
	}
	if c.at += size; p.HasID() {
		c.next(mqID, 2)
	}
	c.properties(mqProperties, p.Properties)
	c.bytes(mqMsg, p.Payload, c.at, len(p.Payload))
	c.bytes(mqText, p.Payload, c.at, len(p.Payload))
}

func (c *cursor) connect() {
	body := c.p.Connect
	c.string(mqProtocol, c.data[c.at+2:][:c.data[c.at+1]])
	c.next(mqVersion, 1)
	c.flags(mqConnectFlags, mqConnectBits...)
	c.next(mqKeepAlive, 2)
	c.properties(mqProperties, c.p.Properties)
	c.string(mqClientID, body.ClientID)
	if w := body.Will; w != nil {
		c.properties(mqWillProperties, w.Properties)
		c.string(mqWillTopic, w.Topic)
		c.string(mqWill, w.Payload)
		c.bytes(mqWillText, w.Payload, c.at-len(w.Payload), len(w.Payload))
	}
	if body.Username != nil {
		c.string(mqUser, body.Username)
	}
	if body.Password != nil {
		c.string(mqPassword, body.Password)
	}
}

func (c *cursor) filters() {
	c.properties(mqProperties, c.p.Properties)
	for _, f := range c.p.Filters {
		switch c.string(mqTopic, f.Topic); {
		case c.p.Type == mqtt.UNSUBSCRIBE:
		case c.p.Version == mqtt.V5:
			c.flags(mqOptions, mqOptionBits...)
		default:
			c.next(mqAskedQoS, 1)
		}
	}
}

func (c *cursor) properties(f *Field, list mqtt.Properties) {
	if c.p.Version != mqtt.V5 || !c.more() {
		return
	}
	_, prefix := binary.Uvarint(c.data[c.at:])
	end := c.at + prefix + len(list)
	c.number(f, 0, c.at, end-c.at)
	c.varint(mqPropertyLen)
	for p := range list.All() {
		c.next(mqPropertyID, 1)
		switch {
		case p.ID == mqtt.TopicAlias:
			c.next(mqAlias, 2)
		case p.ID == maximumQoS:
			c.next(mqMaxQoS, 1)
		case p.ID == contentType:
			c.bytes(mqContentType, p.Value, c.at+2, len(p.Value))
			c.at += 2 + len(p.Value)
		case p.ID == mqtt.UserProperty:
			c.string(mqPropertyKey, p.Key)
			c.string(mqPropertyValue, p.Value)
		case p.ID == subscriptionID:
			c.varint(mqPropertyNumber)
		case p.ID.Numeric():
			var encoded [5]byte
			c.next(mqPropertyNumber, len(mqtt.Properties(encoded[:0]).Append(p))-1)
		default:
			c.string(mqPropertyText, p.Value)
		}
	}
	c.at = end
}
