import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.protobuf.DescriptorProtos.FileDescriptorSet;
import com.google.protobuf.Descriptors.Descriptor;
import com.google.protobuf.Descriptors.FileDescriptor;
import com.google.protobuf.DynamicMessage;
import com.google.protobuf.TextFormat;
import com.google.protobuf.TypeRegistry;
import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.avro.NameValidator;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.Encoder;
import org.apache.avro.io.EncoderFactory;
import org.apache.avro.util.RandomData;

/** Answers each line of JSON with a payload: one that it has made from text or from a seed, or has read and written again. */
public class Formats {
  public static void main(String[] args) throws IOException {
    ObjectMapper json = new ObjectMapper();
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = in.readLine()) != null; ) {
      JsonNode ask = json.readTree(line);
      Map<String, Object> answer;
      try {
        answer = Map.of("payload", ask.has("avro") ? avro(ask) : protobuf(ask));
      } catch (Exception e) {
        answer = Map.of("error", e.toString());
      }
      System.out.println(json.writeValueAsString(answer));
    }
  }

  static byte[] avro(JsonNode ask) throws IOException {
    Schema schema = new Schema.Parser(NameValidator.NO_VALIDATION).parse(ask.get("avro").asText());
    boolean bare = schema.getType() == Schema.Type.BYTES; // Confluent writes these with no length
    GenericDatumReader<Object> reader = new GenericDatumReader<>(schema);
    Object datum;
    if (ask.has("text")) {
      datum = reader.read(null, DecoderFactory.get().jsonDecoder(schema, ask.get("text").asText()));
    } else if (ask.has("seed")) {
      datum = new RandomData(schema, 1, ask.get("seed").asLong()).iterator().next();
    } else if (bare) {
      datum = ByteBuffer.wrap(ask.get("payload").binaryValue());
    } else {
      BinaryDecoder decoder = DecoderFactory.get().binaryDecoder(ask.get("payload").binaryValue(), null);
      datum = reader.read(null, decoder);
      if (!decoder.isEnd()) {
        throw new IOException("bytes follow the record");
      }
    }
    if (bare) {
      return ((ByteBuffer) datum).array();
    }
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    new InOrder(schema).write(datum, EncoderFactory.get().directBinaryEncoder(out, null));
    return out.toByteArray();
  }

  /** Gives equal maps equal bytes. */
  static class InOrder extends GenericDatumWriter<Object> {
    InOrder(Schema schema) {
      super(schema);
    }

    @Override
    protected Iterable<Map.Entry<Object, Object>> getMapEntries(Object map) {
      List<Map.Entry<Object, Object>> entries = new ArrayList<>();
      super.getMapEntries(map).forEach(entries::add);
      entries.sort((a, b) -> a.getKey().toString().compareTo(b.getKey().toString()));
      return entries;
    }
  }

  static byte[] protobuf(JsonNode ask) throws Exception {
    Map<String, FileDescriptor> built = new HashMap<>();
    TypeRegistry.Builder types = TypeRegistry.newBuilder();
    FileDescriptor file = null;
    for (var proto : FileDescriptorSet.parseFrom(ask.get("files").binaryValue()).getFileList()) {
      file = FileDescriptor.buildFrom(proto, proto.getDependencyList().stream().map(built::get).toArray(FileDescriptor[]::new));
      built.put(file.getName(), file);
      types.add(file.getMessageTypes());
    }
    DynamicMessage.Builder message;
    if (ask.has("text")) {
      TypeRegistry known = types.build();
      message = DynamicMessage.newBuilder(known.find(ask.get("message").asText()));
      TextFormat.Parser.newBuilder().setTypeRegistry(known).build().merge(ask.get("text").asText(), message);
    } else {
      BinaryDecoder in = DecoderFactory.get().binaryDecoder(ask.get("payload").binaryValue(), null); // for its zigzag numbers
      Descriptor type = file.getMessageTypes().get(0);
      for (int step = 0, steps = in.readInt(); step < steps; step++) {
        type = numbered(file, step == 0 ? null : type).get(in.readInt());
      }
      message = DynamicMessage.newBuilder(type).mergeFrom(in.inputStream());
    }
    List<Integer> path = new ArrayList<>();
    for (Descriptor d = message.getDescriptorForType(); d != null; d = d.getContainingType()) {
      path.add(0, numbered(file, d.getContainingType()).indexOf(d));
    }
    if (path.equals(List.of(0))) {
      path.clear();
    }
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    Encoder numbers = EncoderFactory.get().directBinaryEncoder(out, null);
    numbers.writeInt(path.size());
    for (int index : path) {
      numbers.writeInt(index);
    }
    message.build().writeTo(out);
    return out.toByteArray();
  }

  /** The messages that Confluent's path counts, in a schema that spells its maps with the keyword. */
  static List<Descriptor> numbered(FileDescriptor file, Descriptor parent) {
    return (parent == null ? file.getMessageTypes() : parent.getNestedTypes()).stream().filter(d -> !d.getOptions().getMapEntry()).toList();
  }
}
