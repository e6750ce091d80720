package apachekafka

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/IBM/sarama"
)

// Admin is the user whom a secured broker allows everything.
const Admin = "admin"

// Secured is one broker with Kafka's standard authorizer. The port in Addrs is plaintext, and allows everything.
type Secured struct {
	*Cluster
	*Certificates
	// MutualTLS is a port that takes the client's certificate, and allows it everything.
	MutualTLS string
	// SASL is a port with TLS that takes Admin's Password, by PLAIN or SCRAM, and anyone's UnsignedToken.
	// A session lasts a minute, or with SCRAM-SHA-256 two seconds.
	SASL     string
	Password string
}

// StartSecured writes its certificates to dir. The caller must Close the broker.
func StartSecured(ctx context.Context, dir string) (s *Secured, err error) {
	addrs, err := FreeAddrs(2)
	if err != nil {
		return nil, err
	}
	s = &Secured{MutualTLS: addrs[0], SASL: addrs[1], Password: rand.Text()}
	if s.Certificates, err = NewCertificates(dir); err != nil {
		return nil, err
	}
	const jaas, modules = "listener.name.sasl_ssl.%s.sasl.jaas.config", "org.apache.kafka.common.security."
	o := Options{listeners: ",SSL://" + s.MutualTLS + ",SASL_SSL://" + s.SASL, Properties: map[string]string{
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL",
		"authorizer.class.name":          "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":                    "User:ANONYMOUS;User:CN=client;User:" + Admin,
		"connections.max.reauth.ms":      "60000",

		"listener.name.sasl_ssl.scram-sha-256.connections.max.reauth.ms": "2000",

		"ssl.keystore.type":                 "PEM",
		"ssl.keystore.location":             filepath.ToSlash(s.BrokerFile),
		"ssl.truststore.type":               "PEM",
		"ssl.truststore.location":           filepath.ToSlash(s.AuthorityFile),
		"listener.name.ssl.ssl.client.auth": "required",

		"sasl.enabled.mechanisms":          "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
		fmt.Sprintf(jaas, "plain"):         fmt.Sprintf("%splain.PlainLoginModule required user_%s=%q;", modules, Admin, s.Password),
		fmt.Sprintf(jaas, "scram-sha-256"): modules + "scram.ScramLoginModule required;",
		fmt.Sprintf(jaas, "scram-sha-512"): modules + "scram.ScramLoginModule required;",
		fmt.Sprintf(jaas, "oauthbearer"):   modules + `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
	}}
	for _, hash := range []string{"256", "512"} {
		o.format = append(o.format, "--add-scram", fmt.Sprintf("SCRAM-SHA-%s=[name=%s,password=%s]", hash, Admin, s.Password))
	}
	s.Cluster, err = Start(ctx, o)
	return s, err
}

// UnsignedToken returns a JSON Web Token of the kind that Kafka takes for trying things out.
func UnsignedToken(user string, expires time.Time) string {
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(fmt.Appendf(nil, `{"sub":%q,"exp":%d}`, user, expires.Unix())) + "."
}

// Allow creates ACLs, and returns once the broker goes by them.
func (s *Secured) Allow(ctx context.Context, acls ...*sarama.AclCreation) error {
	b := sarama.NewBroker(s.Addrs()[0])
	config := probeConfig()
	config.Net.ReadTimeout = startLimit
	if err := b.Open(config); err != nil {
		return err
	}
	defer b.Close()
	created, err := b.CreateAcls(&sarama.CreateAclsRequest{Version: 1, AclCreations: acls})
	if err != nil {
		return err
	}
	for _, result := range created.AclCreationResponses {
		err = errors.Join(err, refusal(result.Err))
	}
	if err != nil {
		return err
	}
	last := acls[len(acls)-1] // the broker learns of them in order
	return s.await(ctx, func([]*node) error {
		found, err := b.DescribeAcls(&sarama.DescribeAclsRequest{Version: 1, AclFilter: sarama.AclFilter{
			ResourceType: last.ResourceType, ResourceName: &last.ResourceName, ResourcePatternTypeFilter: last.ResourcePatternType,
			Principal: &last.Principal, Operation: last.Operation, PermissionType: last.PermissionType,
		}})
		if err == nil && len(found.ResourceAcls) == 0 {
			return errors.New("the ACLs are not in force yet")
		}
		return err
	})
}
