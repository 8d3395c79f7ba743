<?xml version="1.0" encoding="UTF-8"?>
<container xmlns="urn:fedmine:container:1" format="1">
<container name="graphs">
<version number="1" user="ann" saved="2027-01-08T20:28:11Z" algorithm="auto">
<answer xmlns="urn:fedmine:answer:1" question="graphs" baskets="60" min_count="2"
        complete="true" cached="false" access_count="1" rounds="6" wire_bytes="278" tests="10">
  <option name="min-support">0.1</option>
  <site name="deals" baskets="60" as_of="2027-01-08T20:28:11Z" version="0062f56a579c28ae9582f210"/>
  <note>of 5 patterns that are frequent in some category, 4 stand out</note>
  <note>hid 2 that say no more than a related pattern; --keep-redundant shows them</note>
  <category name="lost" graphs="20" min_count="2"/>
  <category name="won" graphs="40" min_count="4"/>
  <graph count="38" support="0.6333333333333333" category="won" interestingness="1.8" adjusted_p="1.2407893453100491e-08"><vertex>B</vertex><vertex>Q</vertex><edge from="0" to="1">s</edge><category_count category="lost">2</category_count><category_count category="won">36</category_count></graph>
  <graph count="22" support="0.36666666666666664" category="lost" interestingness="1.8" adjusted_p="1.2410294998814048e-08"><vertex>A</vertex><vertex>Q</vertex><edge from="0" to="1">s</edge><category_count category="lost">18</category_count><category_count category="won">4</category_count></graph>
</answer>
</version>
</container>
<container name="rules">
<version number="1" user="ann" saved="2027-01-08T20:28:11Z" algorithm="auto">
<answer xmlns="urn:fedmine:answer:1" question="rules" baskets="17" min_count="2"
        complete="true" cached="false" access_count="1" rounds="1" wire_bytes="18" rules_tested="2">
  <option name="min-count">2</option>
  <option name="measures">adjusted_p</option>
  <site name="b" baskets="17" as_of="2027-01-08T20:28:11Z" version="8d30faab95c4ea71a8348c91"/>
  <rule count="8" support="0.47058823529411764" confidence="1" lift="1.8888888888888888" adjusted_p="0.0007404360345536822"><antecedent><item>b</item></antecedent><consequent><item>a</item></consequent></rule>
  <rule count="8" support="0.47058823529411764" confidence="0.8888888888888888" lift="1.8888888888888888" adjusted_p="0.0007404360345536822"><antecedent><item>a</item></antecedent><consequent><item>b</item></consequent></rule>
</answer>
</version>
</container>
</container>
